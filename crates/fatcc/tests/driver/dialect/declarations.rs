//! The functions that the toolkit's headers declare for the device, as nvcc sees them.

use std::collections::BTreeSet;

use crate::space::Space;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    pub name: String,
    pub parameters: Vec<String>,
    pub result: String,
    /// Its file's name, as in `math_functions.h`.
    pub header: String,
    pub on_host: bool,
}

impl Function {
    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.parameters.join(", "))
    }

    /// Whether it belongs to the CUDA Math API for `float` and `double`.
    pub fn is_numeric(&self) -> bool {
        let has_floats =
            self.parameters.iter().chain([&self.result]).any(|kind| kind == "float" || kind == "double");
        let headers = ["device_functions.h", "device_double_functions.h", "sm_20_intrinsics.h"];
        self.header == "math_functions.h" || (has_floats && headers.contains(&self.header.as_str()))
    }

    /// Whether it only computes on 16-bit floats, which the toolkit's own inline functions do for both compilers.
    pub fn is_on_halves(&self) -> bool {
        self.header.ends_with("16.h") && !self.parameters.iter().any(|kind| kind.contains('*'))
    }

    /// Whether clang refuses a call: the device has no `long double`, and `__prof_trigger` wants a constant.
    pub fn is_missing(&self) -> bool {
        self.parameters.iter().any(|kind| kind == "long double") || self.name == "__prof_trigger"
    }

    /// A function on one line that calls this one, with arguments that no compiler can know, and checks
    /// the type of its result.
    pub fn caller(&self, specifiers: &str, name: &str) -> String {
        let numbered = || self.parameters.iter().enumerate();
        let parameters: String = numbered().map(|(index, kind)| format!(", {kind} a{index}")).collect();
        let arguments: Vec<String> = numbered().map(|(index, _)| format!("a{index}")).collect();
        let call = format!("{}({})", self.name, arguments.join(", "));
        let (result, body) = match self.result.as_str() {
            "void" => ("void", call),
            result => {
                (result, format!("static_assert(__is_same(decltype({call}), {result}), \"\"); *out = {call}"))
            }
        };
        format!("extern \"C\" {specifiers} void {name}({result} *out{parameters}) {{ {body}; }}")
    }
}

/// Every function that is no template, in a source with these flags that begins with `includes`.
pub fn declared(space: &Space, nvcc: &str, includes: &str) -> Vec<Function> {
    let text = space.write("empty.cu", includes).run(&format!("{nvcc} -E empty.cu")).ok().stdout;
    let (mut functions, mut seen) = (Vec::new(), BTreeSet::new());
    let (mut header, mut head) = ("", String::new());
    // For each open brace, whether what is inside it is hidden from the global scope.
    let mut braces: Vec<bool> = Vec::new();
    for line in text.lines() {
        if line.starts_with('#') {
            header = line.split('"').nth(1).and_then(|path| path.rsplit('/').next()).unwrap_or(header);
            continue;
        }
        let mut quoted = false;
        for character in line.chars().chain([' ']) {
            quoted ^= character == '"';
            if quoted || !";{}".contains(character) {
                head.push(character);
                continue;
            }
            let function = parse(&head, header).filter(|_| !braces.contains(&true));
            functions.extend(function.filter(|function| seen.insert(function.signature())));
            match character {
                '{' => braces.push(!head.trim().starts_with("extern \"C") || head.contains('(')),
                '}' => _ = braces.pop(),
                _ => {}
            }
            head.clear();
        }
    }
    functions
}

fn parse(head: &str, header: &str) -> Option<Function> {
    if !head.contains("((device))") || head.contains("template") || head.contains("operator") {
        return None;
    }
    let plain = without_attributes(head).replace('*', " * ");
    let (front, rest) = plain.split_once('(')?;
    let specifiers = ["extern", "\"C\"", "\"C++\"", "static", "inline", "__inline__", "constexpr"];
    let mut front: Vec<&str> = front.split_whitespace().filter(|word| !specifiers.contains(word)).collect();
    let name = front.pop()?.to_owned();
    let list =
        rest.split_once(')')?.0.split(',').map(str::trim).filter(|text| !["", "void", "..."].contains(text));
    // The helpers of the toolkit's own inline functions are tried through those.
    let starts = ["__nv_", "__cuda", "__internal", "__u128", "cuda", "cnp"];
    let is_internal =
        header.ends_with(".hpp") || name.contains("::") || starts.iter().any(|start| name.starts_with(start));
    (!is_internal).then(|| Function {
        name,
        parameters: list.map(parameter_type).collect(),
        result: front.join(" "),
        header: header.to_owned(),
        on_host: head.contains("((host))"),
    })
}

fn without_attributes(text: &str) -> String {
    let Some((before, after)) = text.split_once("__attribute__") else { return text.to_owned() };
    let mut depth = 0;
    let end = after.find(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ')' && depth == 0
    });
    format!("{before} {}", without_attributes(&after[end.unwrap() + 1..]))
}

/// A parameter's declaration without its name, its default and the `const` of a value.
fn parameter_type(declaration: &str) -> String {
    let declaration = declaration.split('=').next().unwrap().replace('&', " ");
    let is_pointer = declaration.contains('*');
    let kept = |word: &&str| !word.starts_with("__restrict") && (is_pointer || *word != "const");
    let mut words: Vec<&str> = declaration.split_whitespace().filter(kept).collect();
    if words.len() > 1 && !["*", "char", "short", "int", "long", "double"].contains(words.last().unwrap()) {
        words.pop();
    }
    words.join(" ")
}
