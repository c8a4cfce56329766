//! The command lines of clang, nvcc and hipcc, each read from one option table into one [`Request`].
//!
//! ```
//! use fatcc_options::{Dialect, Stage, parse};
//!
//! let args = ["-c", "-arch=sm_80", "kernel.cu"].map(Into::into);
//! let request = parse(Dialect::Nvcc, args.to_vec(), &|_| None)?;
//! assert_eq!(request.stage, Stage::Object);
//! # Ok::<(), fatcc_options::OptionError>(())
//! ```

mod clang;
mod error;
mod hipcc;
mod input;
mod nvcc;
mod parser;
mod plain;
mod request;
pub mod response_file;
mod table;

use std::ffi::OsString;

pub use clang::{documented, help};
pub use error::OptionError;
pub use input::{Input, Language, Offloading};
pub use nvcc::{NvccFlag, NvccItem, Treatment, nvcc_flags, nvcc_items};
pub use parser::{Variables, target_list};
pub use plain::{is_plain_compiler_flag, is_plain_tool_word};
pub use request::*;
pub use table::joined;

/// Reads a command line, without the program's name.
pub fn parse(
    dialect: Dialect,
    args: Vec<OsString>,
    variables: Variables<'_>,
) -> Result<Request, OptionError> {
    let option = match dialect {
        Dialect::Clang => nvcc::borrowed_or_clangs,
        Dialect::Nvcc => nvcc::option,
        Dialect::Hipcc => hipcc::option,
    };
    let mut parser = parser::Parser::new(dialect, option);
    match dialect {
        Dialect::Clang => {
            let words = response_file::expand(args)?;
            // SYCL's compilers have targets and options of their own, which fatcc would misread.
            if words
                .iter()
                .rfind(|word| *word == "-fsycl" || *word == "-fno-sycl")
                .is_some_and(|word| word == "-fsycl")
            {
                return Ok(Request { query: Some(Query::Clang), ..Request::default() });
            }
            parser.read(words, option)?
        }
        Dialect::Nvcc => nvcc::read(&mut parser, args, variables)?,
        Dialect::Hipcc => hipcc::read(&mut parser, args, variables)?,
    }
    clang::settle(&mut parser);
    nvcc::settle(&mut parser)?;
    parser.finish(variables)
}
