//! The command line of `fatcc inspect`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::figures::Figure;

/// The arguments of `fatcc inspect`.
#[derive(Debug, clap::Args)]
pub struct InspectArgs {
    /// Objects, executables, libraries, archives, fatbins, bundles, images, wheels or folders
    #[arg(required = true, value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// List each unit: a fatbin or bundle, usually of one source file
    #[arg(long, conflicts_with = "against")]
    pub(super) units: bool,
    /// List each image of each unit
    #[arg(long, conflicts_with = "against")]
    pub(super) images: bool,
    /// List each kernel of each image, with its registers, shared memory, spills and size
    #[arg(long)]
    pub(super) kernels: bool,
    /// List the kernels of all units in one table, the greatest first
    #[arg(long, value_name = "FIGURE")]
    pub(super) sort: Option<Figure>,
    /// List only this many of them [default: 20 for --against, and otherwise all]
    #[arg(long, value_name = "N")]
    pub(super) top: Option<usize>,
    /// Add up the kernels of each template, or of each source file
    #[arg(long, value_name = "WHAT", conflicts_with = "against")]
    pub(super) group_by: Option<Grouping>,
    /// Only kernels whose name, mangled or not, contains this
    #[arg(long = "name", visible_alias = "kernel", value_name = "TEXT")]
    pub(super) names: Vec<String>,
    /// Only kernels for this target: sm_90 for a cubin, compute_90 for PTX, gfx90a for any of its modes
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    pub(super) targets: Vec<String>,
    /// Compare with an older build, and exit 1 if a target or a kernel is lost
    #[arg(long, value_name = "OLD")]
    pub(super) against: Option<PathBuf>,
    /// Exit 1 also if a kernel's figure grows by more than this, as in spills,registers=8,size=10%
    #[arg(long, value_name = "FIGURE[=LIMIT]", value_delimiter = ',', value_parser = limit, requires = "against")]
    pub(super) fail_on: Vec<Limit>,
    /// Never shorten a name
    #[arg(long)]
    pub(super) wide: bool,
    /// Print every unit and image as JSON, and with --kernels every kernel
    #[arg(long)]
    pub(super) json: bool,
}

impl InspectArgs {
    pub(super) fn ranks(&self) -> bool {
        self.sort.is_some() || self.top.is_some() || self.group_by.is_some()
    }

    /// Whether the kernels are listed image by image.
    pub(super) fn lists_kernels(&self) -> bool {
        (self.kernels || !self.names.is_empty() || !self.targets.is_empty()) && !self.ranks()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Grouping {
    Template,
    #[value(alias = "file")]
    Source,
}

/// How much a figure of a kernel may grow.
#[derive(Clone, Debug)]
pub(super) struct Limit {
    pub figure: Figure,
    amount: f64,
    is_percentage: bool,
    /// As the user wrote it.
    pub text: String,
}

impl Limit {
    pub(super) fn is_exceeded(&self, old: u64, new: u64) -> bool {
        new as f64 - old as f64
            > if self.is_percentage { old as f64 * self.amount / 100.0 } else { self.amount }
    }
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    let (figure, amount) = text.split_once('=').unwrap_or((text, "0"));
    let figure = Figure::from_str(figure, true)
        .or(Err("the figures are size, registers, shared, stack and spills"))?;
    let number =
        amount.strip_suffix('%').unwrap_or(amount).parse().ok().filter(|number: &f64| *number >= 0.0);
    let amount_of = number.ok_or("a limit is a number or a percentage, such as 8 or 10%")?;
    Ok(Limit { figure, amount: amount_of, is_percentage: amount.ends_with('%'), text: text.to_owned() })
}
