//! Two checkouts of a tiny project, a command, and all that a run of it leaves.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::{fmt, fs};

use fatcc_testkit::{cuda12, llvm};

use crate::space::{Ran, Space};

pub const CHECKOUTS: [&str; 3] = ["one", "a second with a longer name", "link-to-one"];

/// Every value that the world can change shows in the code.
const HEADER: &str = r#"#include <deep/inner.h>
#define HAVE(name) __has_include(<name>)
#if HAVE(optional.h)
#define OPTIONAL 1
#else
#define OPTIONAL 0
#endif
#define TEXT(words) #words
#define QUOTED(words) TEXT(words)
#include QUOTED(deep/computed.h)
#if HAVE(from_variable.h)
#include <from_variable.h>
#endif
#include <once.h>
#include <alias.h>
#define VALUES {INNER, OPTIONAL, COMPUTED, LINKED, READINGS, PRECOMPILED, LEVEL, ON_PATH + 0, sizeof QUOTED(ADDED ADDED_BY_FILE)}
#ifndef ON_PATH
#define ON_PATH
#endif
"#;

/// Its second reading, if the preprocessor takes it for another file, changes a value.
const ONCE: &str =
    "#pragma once\n#ifdef READINGS\n#undef READINGS\n#define READINGS 2\n#else\n#define READINGS 1\n#endif\n";

/// Like Spack's, it adds flags to compiles and not to questions, from a variable whose name it makes up.
const SCRIPT: &str = r#"for arg; do case $arg in -v|--version|--dryrun|'-###') exec "$REAL" "$@";; esac; done
name=SITE; eval "extra=\$${name}_FLAGS"
"$REAL" $extra $(cat "$(dirname "$0")/flags") "$@""#;

const PROGRAM: &str = r#"#include <stdlib.h>
#include <unistd.h>
int main(int count, char **args) {
    char *all[count + 2];
    for (int i = 1; i <= count; i++) all[i + 1] = args[i];
    all[0] = getenv("REAL"), all[1] = getenv("SITE_FLAGS") ? getenv("SITE_FLAGS") : "-DUNSET";
    return execv(all[0], all);
}"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Gcc,
    Clang,
    Nvcc,
}

/// What stands between the build and the compiler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Front {
    Nothing,
    Script,
    Program,
    /// fatcc is a link on `PATH` that has the compiler's name.
    Link,
}

/// What is in the object's place before the compile.
#[derive(Clone, Copy, Debug)]
pub enum Old {
    Nothing,
    Private,
    EmptyAndPrivate,
    HardLink,
    Link,
}

pub struct World {
    pub space: Space,
    pub family: Family,
    pub compiler: PathBuf,
    pub checkout: &'static str,
    /// `ROOT` stands for the checkout.
    pub flags: &'static str,
    pub output: &'static str,
    pub front: Front,
    pub old: Old,
    pub has_failed: bool,
    /// `ROOT` stands for the checkout here too.
    pub variables: BTreeMap<&'static str, &'static str>,
}

impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { compiler, checkout, flags, output, front, old, variables, .. } = self;
        write!(
            f,
            "{} {flags} -o {output} in '{checkout}' behind {front:?}, over {old:?}, with {variables:?}",
            compiler.display()
        )
    }
}

#[derive(PartialEq)]
struct Left {
    mode: u32,
    links: u64,
    contents: Vec<u8>,
}

pub struct Outcome {
    pub status: Option<i32>,
    printed: (String, String),
    files: BTreeMap<String, Left>,
}

impl Outcome {
    pub fn difference_from(&self, plain: &Self) -> Option<String> {
        let describe = |outcome: &Self| {
            let files =
                outcome.files.iter().map(|(name, file)| format!("{name} {:o} {}", file.mode, file.links));
            format!(
                "status {:?}, files {:?}, printed {:?}",
                outcome.status,
                Vec::from_iter(files),
                outcome.printed
            )
        };
        if describe(self) != describe(plain) {
            return Some(format!("  plain: {}\n  fatcc: {}", describe(plain), describe(self)));
        }
        self.files
            .iter()
            .find(|(name, file)| plain.files[*name] != **file)
            .map(|(name, _)| format!("  {name} differs"))
    }
}

impl World {
    pub fn new(family: Family, observe: &str) -> Self {
        let space = Space::new().with("FATCC_OBSERVE", observe).with("FATCC_CLANG", "absent");
        let compiler = match family {
            Family::Gcc => "/usr/bin/g++".into(),
            Family::Clang => llvm(19, "clang++"),
            Family::Nvcc => cuda12().join("bin/nvcc"),
        };
        let (name, fatcc) = (
            compiler.file_name().unwrap().display().to_string(),
            space.run("sh -c 'command -v fatcc'").ok().stdout,
        );
        space.write("script/flags", "").script(&format!("script/{name}"), SCRIPT);
        space.write("program/main.c", PROGRAM).run(&format!("gcc program/main.c -o program/{name}")).ok();
        symlink(fatcc.trim(), space.write("link/.keep", "").path("link").join(name)).unwrap();
        space
            .write("other-as/.keep", "")
            .script("other-as/as", "exec /usr/bin/as --defsym marked=${MARK:-0} \"$@\"");
        symlink(CHECKOUTS[0], space.path(CHECKOUTS[2])).unwrap();

        let mut world = Self {
            space,
            family,
            compiler,
            checkout: "",
            flags: if family == Family::Nvcc { "-x cu -arch=sm_80" } else { "-O1" },
            output: "m.o",
            front: Front::Nothing,
            old: Old::Nothing,
            has_failed: false,
            variables: BTreeMap::new(),
        };
        for checkout in [CHECKOUTS[1], CHECKOUTS[0]] {
            world.checkout = checkout;
            world.write_source(0, "");
            for (name, text) in [
                ("header.h", HEADER),
                ("first/.keep", ""),
                ("last/deep/inner.h", "#define INNER 0\n"),
                ("last/deep/computed.h", "#define COMPUTED 0\n"),
                ("last/once.h", ONCE),
                ("last/alias.h", ONCE),
                ("last/first.h", "#define PRECOMPILED 0\n"),
                ("flags", "-DLEVEL=0"),
                ("blob", ".byte 0\n"),
                ("lib/.keep", ""),
            ] {
                world.write(name, text);
            }
            for number in 0..2 {
                world.write(&format!("linked{number}/linked.h"), &format!("#define LINKED {number}\n"));
                world.write(
                    &format!("module{number}/from_variable.h"),
                    &format!("#define ON_PATH 1{number}\n"),
                );
            }
            symlink("linked0", world.path("current")).unwrap();
        }
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.space.path(self.checkout).join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        self.space.write(&format!("{}/{name}", self.checkout), text);
    }

    pub fn write_source(&self, value: u32, more: &str) {
        let kernel = "#if defined __CUDACC__ || defined __HIP__\n\
            __attribute__((device)) int on_device[] = VALUES;\n#endif";
        self.write("m.cpp", &format!("#include \"first.h\"\n#include \"header.h\"\nint values[] = VALUES, own = {value};\nconst char *file = __FILE__;\n{kernel}\n{more}\n"));
    }

    /// Runs a command in the checkout.
    pub fn run(&self, line: &str) -> Ran {
        Ran::of(self.space.command(line).current_dir(self.path("")))
    }

    pub fn hits(&self) -> u64 {
        let stats: serde_json::Value =
            serde_json::from_str(&self.space.fatcc("cache stats --json").ok().stdout).unwrap();
        stats["hits"].as_object().unwrap().values().filter_map(serde_json::Value::as_u64).sum()
    }

    fn place_old_object(&self) {
        let (out, object) = (self.path("out"), self.path("out").join(self.output));
        let _ = fs::remove_dir_all(&out);
        fs::create_dir(&out).unwrap();
        let private = |text: &str| {
            fs::write(&object, text)
                .and_then(|()| fs::set_permissions(&object, PermissionsExt::from_mode(0o600)))
        };
        match self.old {
            Old::Nothing => Ok(()),
            Old::Private => private("old"),
            Old::EmptyAndPrivate => private(""),
            Old::HardLink => private("old").and_then(|()| fs::hard_link(&object, out.join("other"))),
            Old::Link => fs::write(out.join("other"), "old").and_then(|()| symlink("other", &object)),
        }
        .unwrap();
    }

    pub fn build(&self, with_fatcc: bool) -> Outcome {
        self.place_old_object();
        let (root, name) =
            (self.space.path(self.checkout).display().to_string(), self.compiler.file_name().unwrap());
        let launcher = if with_fatcc && self.front != Front::Link { "fatcc" } else { "" };
        let program = match self.front {
            Front::Script => self.space.path("script").join(name),
            Front::Program => self.space.path("program").join(name),
            Front::Link if with_fatcc => self.space.path("link").join(name),
            Front::Link | Front::Nothing => self.compiler.clone(),
        };
        let file_of_flags = if self.family == Family::Nvcc { "-optf flags" } else { "@flags" };
        let source = if self.flags.contains("prefix-map") { "ROOT/m.cpp" } else { "m.cpp" };
        let common = format!(
            "{file_of_flags} -Ifirst -Ilast -isystem ROOT/current -include linked.h -c {source} -o out/{}",
            self.output
        );
        // Only the first header can be a precompiled one.
        let common = if self.flags.contains("-Winvalid-pch") {
            common.replace("-include linked.h", "-DLINKED=9")
        } else {
            common
        };
        let mut command = self.space.command(&format!("{launcher} {}", program.display()));
        command.args(format!("{} {common}", self.flags).split(' ').map(|word| word.replace("ROOT", &root)));
        command.current_dir(&root).env("PWD", &root).env("REAL", &self.compiler);
        command.envs(self.variables.iter().map(|(name, value)| (name, value.replace("ROOT", &root))));
        let own_path = self
            .space
            .command("true")
            .get_envs()
            .find(|(name, _)| *name == "PATH")
            .and_then(|(_, path)| Some(path?.to_owned()));
        let first = self
            .variables
            .get("PATH")
            .map(|folder| self.space.path(folder))
            .into_iter()
            .chain(self.compiler.parent().map(Into::into));
        command.env(
            "PATH",
            std::env::join_paths(first.chain(std::env::split_paths(&own_path.unwrap()))).unwrap(),
        );
        let ran = Ran::of(&mut command);

        let left = |entry: fs::DirEntry| {
            let (name, found) = (entry.file_name().display().to_string(), entry.metadata().unwrap());
            let mut contents = fs::read(entry.path()).unwrap_or_default();
            // nvcc's objects name a temporary file in a symbol, and so does the list of stack sizes.
            if self.family == Family::Nvcc && contents.starts_with(b"\x7fELF") {
                self.run(&format!("objcopy --strip-debug out/{name} ../.tmp/stripped")).ok();
                contents = self.space.read(".tmp/stripped");
            } else if self.family == Family::Nvcc && name.ends_with(".su") {
                contents.clear();
            }
            (name, Left { mode: found.mode(), links: found.nlink(), contents })
        };
        let files = fs::read_dir(self.path("out")).unwrap().flatten().map(left).collect();
        // nvcc names its process in this message.
        let stderr =
            if ran.stderr.contains("Could not open output file") { "no TMPDIR".into() } else { ran.stderr };
        Outcome { status: ran.code, printed: (ran.stdout, stderr), files }
    }
}
