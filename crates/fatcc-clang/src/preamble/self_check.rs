//! Checking, once for each compiler, that its precompiled headers keep all that fatcc counts on them to keep.

use std::fs;
use std::path::Path;

use fatcc_cache::{Digest, Key, bytes_of};
use fatcc_exec::{Failure, Worker};

use super::precompiled::VirtualFile;
use super::prefix::{PreambleLine, Prefix};
use super::probe::{Finding, ProbeSubject, canary, probe};
use crate::invocation::Invocation;

/// Sets each kind of state that is supposed to be kept.
const HEADER: &str = r#"#pragma once
#define BOTH __attribute__((host, device))
#pragma clang diagnostic warning "-Wall"
#pragma clang diagnostic ignored "-Wunused-variable"
#pragma clang fp contract(off)
#pragma clang optimize off
#define GONE
#undef GONE
enum { counted = __COUNTER__ + __COUNTER__ };
static int unused_function() { return 1; }
inline void unused_typedef() { typedef int Unused; }
static int never_defined();
inline int uses_undefined() { return never_defined(); }
template <class T> BOTH T pending(T t) { static const T table[] = {1, 2}; return table[t]; }
BOTH int eager() { return pending(1); }
inline BOTH int lambdas() { return [] { return 1; }() + [] { return 2; }(); }
inline BOTH int second_lambdas() { return [] { return 3; }(); }
struct Base { BOTH virtual int f() { return 1; } enum { A } one; enum { B } two; };
template <class T> BOTH int name_of(T) { return 0; }
static __attribute__((constant)) int device_table[2] = {1, 2};
#pragma clang force_cuda_host_device begin
"#;

/// Brings that state to bear.
const SOURCE: &str = r#"int forced() { int quiet; Base b; return b.f() + name_of(b.two) + lambdas() + second_lambdas() + pending(1L); }
#pragma clang force_cuda_host_device end
BOTH float contracted(float a) { return a * a + __COUNTER__; }
__attribute__((device)) int reads(int i) { return device_table[i]; }
#ifdef GONE
#error
#endif
"#;

pub(super) fn passes(
    invocation: &Invocation<'_>,
    worker: &mut Worker<'_>,
    tool: Digest,
    folder: &Path,
) -> Result<bool, Failure> {
    let store = invocation.cache.store;
    let key = Key::new("self-check")
        .field("text", [HEADER, SOURCE].concat())
        .field("tool", tool)
        .field("language", invocation.language.name())
        .field("device", [u8::from(invocation.cc1.is_device())])
        .finish();
    if let Some(passed) = store.load(key) {
        return Ok(passed);
    }
    let bare = Invocation {
        cc1: invocation.cc1.without_headers(),
        search: Default::default(),
        source: invocation.source.clone(),
        ours: invocation.ours.clone(),
        ..*invocation
    };
    let (header, precompiled) = (worker.own_path("check.h"), worker.own_path("check.pch"));
    fs::write(&header, HEADER).map_err(|error| Failure::file(&header, &error))?;
    let text = [b"include \"", bytes_of(&header), b"\""].concat();
    let prefix =
        Prefix { lines: vec![PreambleLine { text, origin: Vec::new(), header: None }], ..Prefix::default() };
    let lines = VirtualFile::of(worker, &prefix, &bare.source)?;
    let built = lines.precompile(&bare, worker, &precompiled, false)?;
    let subject = ProbeSubject {
        prefix: &prefix,
        lines: &lines,
        precompiled: &precompiled,
        stderr: &built.printed.stderr,
        renamed: &[],
        folder,
    };
    let rest = [SOURCE.as_bytes(), &canary(std::iter::empty())].concat();
    let finding =
        if built.status.success() { probe(&bare, worker, &subject, &rest)? } else { Finding::Unknown };
    // A failure may be down to these flags or to this moment, so only a pass is remembered.
    let passed = matches!(finding, Finding::Same);
    if passed {
        store.save(key, &passed);
    }
    Ok(passed)
}
