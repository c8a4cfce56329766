//! Composing programs at random.

use fastrand::Rng;

use super::constructs::{Construct, DECLARATIONS, PRAGMAS, SCOPES};

/// The top-level items of a header or a source.
pub type Items = Vec<String>;

/// What has been declared so far.
#[derive(Clone)]
pub struct Composer {
    /// The constructs to choose from.
    palette: Vec<Construct>,
    /// How the host uses each name, and how the device does.
    uses: Vec<[String; 2]>,
    /// The second parts that are still to come, each with the scope that it goes in.
    pending: Vec<(String, &'static str)>,
    names: usize,
}

impl Composer {
    /// Most faults need one kind of construct on both sides of the cut, which is likelier if there are few to choose from.
    pub fn new(random: &mut Rng) -> Self {
        let size = [3, 5, 10, DECLARATIONS.len()][random.usize(..4)];
        let palette = random.choose_multiple(DECLARATIONS.iter().copied(), size);
        Self { palette, uses: Vec::new(), pending: Vec::new(), names: 0 }
    }

    pub fn items(&mut self, random: &mut Rng, count: usize) -> Items {
        let mut items = Vec::new();
        for _ in 0..count {
            items.push(match random.usize(..20) {
                0..4 if !self.pending.is_empty() => self.second_part(random),
                4 => self.first_part(random, None),
                _ => {
                    let construct = self.palette[random.usize(..self.palette.len())];
                    self.first_part(random, Some(construct))
                }
            });
        }
        items
    }

    /// Ends what is open, and uses much of what there is from both sides.
    pub fn ending(&mut self, random: &mut Rng) -> Items {
        let mut items = Vec::new();
        while !self.pending.is_empty() {
            items.push(self.second_part(random));
        }
        for (index, [host, device]) in self.uses.iter().enumerate() {
            if !host.is_empty() && random.usize(..4) > 0 {
                items.push(format!("int host{index}() {{ return {host}; }}"));
            }
            if !device.is_empty() && random.usize(..4) > 0 {
                items.push(format!("__global__ void kernel{index}(int *p) {{ *p = {device}; }}"));
            }
        }
        items
    }

    /// A declaration, or else a pragma.
    fn first_part(&mut self, random: &mut Rng, construct: Option<Construct>) -> String {
        self.names += 1;
        let name = format!("n{}", self.names);
        let text = construct
            .map_or(PRAGMAS[random.usize(..PRAGMAS.len())], |(text, ..)| text)
            .replace("NAME", &name);
        let (scope, path) =
            if text.starts_with(['#', 'P']) { SCOPES[0] } else { SCOPES[random.usize(..SCOPES.len())] };
        let (first, second) =
            text.rsplit_once(";;").map_or((&text[..], None), |(first, second)| (first, Some(second)));
        let first = within(scope, &self.with_operands(random, first));
        self.pending.extend(second.map(|second| (second.to_owned(), scope)));
        if let Some((_, host, device)) = construct {
            let uses = [host, device]
                .map(|text| self.with_operands(random, &text.replace("NAME", &format!("{path}{name}"))));
            self.uses.push(uses);
        }
        first
    }

    fn second_part(&mut self, random: &mut Rng) -> String {
        let (text, scope) = self.pending.remove(random.usize(..self.pending.len()));
        within(scope, &self.with_operands(random, &text))
    }

    fn with_operands(&self, random: &mut Rng, text: &str) -> String {
        let mut text = text.to_owned();
        for placeholder in ["HOST", "DEVICE", "BOTH"] {
            while text.contains(placeholder) {
                let fits = |[host, device]: &[String; 2]| match placeholder {
                    "HOST" => vec![host.clone()],
                    "DEVICE" => vec![device.clone()],
                    _ if !host.is_empty() && !device.is_empty() && !host.contains(['u', 'q']) => {
                        vec![host.clone()]
                    }
                    // Sometimes a function for both sides uses what only one has.
                    _ if self.names.is_multiple_of(3) => vec![host.clone(), device.clone()],
                    _ => Vec::new(),
                };
                let choices: Vec<String> =
                    self.uses.iter().flat_map(fits).filter(|text| !text.is_empty()).collect();
                let operand = random.choice(choices).unwrap_or_else(|| random.u8(1..).to_string());
                text = text.replacen(placeholder, &format!("({operand})"), 1);
            }
        }
        text
    }
}

fn within(scope: &str, text: &str) -> String {
    if scope.is_empty() { text.to_owned() } else { format!("{scope}\n{text}\n}}") }
}
