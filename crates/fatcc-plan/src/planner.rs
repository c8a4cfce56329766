//! The plan under construction, and the order in which its parts are made.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use fatcc_options::{Request, Stage};
use fatcc_target::Vendor;
use fatcc_toolchain::{Cuda, Missing, Toolchain};

use crate::decide::unit_id::prefix_maps;
use crate::{Action, Command, Container, Decision, Error, Facts, File, Job, Pack, Plan, Side, Step, refuse};

pub(crate) struct Planner<'a> {
    pub request: &'a Request,
    pub toolchain: &'a Toolchain,
    pub facts: &'a Facts,
    pub plan: Plan,
    /// The unit whose jobs are being added.
    pub unit: Option<usize>,
    /// The depfiles of its passes so far.
    pub depfiles: Vec<File>,
    /// Which of the plan's outputs goes to each path.
    pub destinations: HashMap<Option<PathBuf>, usize>,
    scratch_names: HashSet<String>,
    placeholders: HashMap<Container, File>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(request: &'a Request, toolchain: &'a Toolchain, facts: &'a Facts) -> Self {
        let (destinations, scratch_names, placeholders) = Default::default();
        Self {
            request,
            toolchain,
            facts,
            plan: Plan::default(),
            unit: None,
            depfiles: Vec::new(),
            destinations,
            scratch_names,
            placeholders,
        }
    }

    pub(crate) fn plan(mut self) -> Result<Plan, Error> {
        if self.request.inputs.is_empty() && !self.links_libraries() {
            refuse!("no input files");
        }
        if self.facts.compiles_for(self.request).len() > 1 {
            refuse!(
                "CUDA and HIP code cannot be built by one command; compile each with -c, then link the objects"
            );
        }
        let mut objects = Vec::new();
        for unit in self.units()? {
            self.unit = Some(self.plan.units.len());
            self.plan.units.push(unit.path.clone());
            objects.extend(self.build(&unit)?);
        }
        self.unit = None;
        if self.links() {
            self.link(&objects)?;
        } else {
            self.warn_of_unused_objects()?;
        }
        self.plan.roots = self.roots();
        Ok(self.plan)
    }

    /// Whether the sources' objects go on to a linker or archiver.
    pub(crate) fn links(&self) -> bool {
        self.request.stage > Stage::Object && self.request.sides != fatcc_options::Sides::Device
    }

    fn roots(&self) -> Vec<(String, PathBuf)> {
        let Toolchain { clang, cuda, rocm } = self.toolchain;
        let tools = [
            ("clang", clang.bin.parent()),
            ("cuda", cuda.as_ref().map(|cuda| cuda.root.as_path())),
            ("cuda-view", cuda.as_ref().map(|cuda| cuda.for_clang.as_path())),
            ("rocm", rocm.as_ref().map(|rocm| rocm.root.as_path())),
            ("device-libraries", rocm.as_ref().and_then(|rocm| rocm.device_libraries.as_deref())),
            ("fatcc", self.facts.nvcc_header.as_deref().and_then(Path::parent)),
        ];
        let tools =
            tools.into_iter().filter_map(|(name, folder)| Some((name.to_owned(), folder?.to_owned())));
        let mapped = prefix_maps(self.request)
            .enumerate()
            .map(|(index, (old, _))| (format!("map{index}"), old.to_owned()));
        // Everything lies below / and most things below /usr, so those say nothing of an installation.
        tools
            .chain(mapped)
            .filter(|(_, folder)| {
                folder.is_absolute() && !["/", "/usr"].map(Path::new).contains(&folder.as_path())
            })
            .collect()
    }

    pub(crate) fn cuda(&self) -> Result<&'a Cuda, Error> {
        let missing = || {
            Missing::new(
                "this step needs a CUDA toolkit",
                "name one with --cuda-path, or stop at PTX with -S",
            )
        };
        Ok(self.toolchain.cuda.as_ref().ok_or_else(missing)?)
    }

    /// A new temporary file. Its name is safe in any tool's argument, and the same on every run.
    pub(crate) fn scratch(&mut self, stem: &str, extension: &str) -> File {
        let safe = |letter: char| {
            if letter.is_ascii_alphanumeric() || "_+-".contains(letter) { letter } else { '_' }
        };
        let stem: String = stem.trim_start_matches('-').chars().map(safe).take(120).collect();
        let mut name = format!("{stem}.{extension}");
        if self.scratch_names.contains(&name) {
            name = format!("{stem}~{}.{extension}", self.scratch_names.len());
        }
        self.scratch_names.insert(name.clone());
        File::Scratch(name)
    }

    pub(crate) fn add(&mut self, step: Step, side: Option<Side>, action: Action) {
        self.plan.jobs.push(Job { step, unit: self.unit, side, action });
    }

    pub(crate) fn run(&mut self, step: Step, side: Option<Side>, command: Command) {
        self.add(step, side, Action::Tool(command));
    }

    /// Adds a step of fatcc's own, and returns its output.
    pub(crate) fn pack(&mut self, pack: Pack, inputs: Vec<File>, (stem, extension): (&str, &str)) -> File {
        let output = self.scratch(stem, extension);
        self.add(Step::Pack, None, Action::Pack { pack, inputs, output: output.clone() });
        output
    }

    pub(crate) fn placeholder(&mut self, container: Container) -> File {
        if let Some(file) = self.placeholders.get(&container) {
            return file.clone();
        }
        let file = self.pack(Pack::Placeholder(container), Vec::new(), ("placeholder", "bin"));
        self.placeholders.insert(container, file.clone());
        file
    }

    /// What holds relocatable device code: by default whatever this clang would use, so that objects
    /// can be exchanged with it.
    pub(crate) fn relocatable_container(&self, vendor: Vendor) -> Container {
        let request = self.request;
        // nvcc's Makefiles and CMake run nvlink on the objects themselves. CMake also passes ptxas -c.
        let for_nvlink = request.dialect == fatcc_options::Dialect::Nvcc
            || request.tool_args.ptxas.iter().any(|(_, word)| word == "-c");
        let major = self.toolchain.clang.major;
        match vendor {
            Vendor::Nvidia
                if request.new_driver.unwrap_or(request.device_lto || (major >= 20 && !for_nvlink)) =>
            {
                Container::Offloading
            }
            Vendor::Nvidia => Container::Fatbin,
            Vendor::Amd if request.new_driver.unwrap_or(major >= 23) => Container::Offloading,
            Vendor::Amd => Container::Bundle,
        }
    }

    pub(crate) fn explain(
        &mut self,
        topic: &'static str,
        choice: impl Into<String>,
        reason: impl Into<String>,
        change: &'static str,
    ) {
        let decision = Decision { topic, choice: choice.into(), reason: reason.into(), change };
        if !self.plan.decisions.contains(&decision) {
            self.plan.decisions.push(decision);
        }
    }

    /// A remark that `-Werror` leaves alone.
    pub(crate) fn note(&mut self, text: &str) {
        self.remark(format!("note: {text}"));
    }

    /// The warning `-W<name>`, which the usual flags silence or turn into an error.
    pub(crate) fn warn(&mut self, name: &str, text: &str) -> Result<(), Error> {
        match self.request.warning(name) {
            Some(true) => refuse!("{text} [-Werror,-W{name}]"),
            Some(false) => self.remark(format!("warning: {text} [-W{name}]")),
            None => {}
        }
        Ok(())
    }

    fn remark(&mut self, line: String) {
        if !self.plan.remarks.contains(&line) {
            self.plan.remarks.push(line);
        }
    }
}

/// clang's name for a flag that has no effect.
pub(crate) const UNUSED: &str = "unused-command-line-argument";
