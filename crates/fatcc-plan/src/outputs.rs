//! What outputs are called, and where they go.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fatcc_headers::depfile::quote_for_make;
use fatcc_options::{SaveTemps, Stage};
use fatcc_target::{Target, Vendor};

use crate::planner::Planner;
use crate::unit::{GpuUnit, Unit, kind_and_triple};
use crate::{Error, File, Form, Output, Pack, Side, refuse};

fn concatenated(stem: &OsStr, rest: &str) -> PathBuf {
    [stem, rest.as_ref()].join(OsStr::new("")).into()
}

/// `None` for `-`, which is standard output.
fn unless_dash(path: &Path) -> Option<PathBuf> {
    (path.as_os_str() != "-").then(|| path.to_owned())
}

impl Planner<'_> {
    /// A name for an output of a unit, in the output folder.
    pub(crate) fn named(&self, unit: &Unit, suffix: &str, extension: &str) -> PathBuf {
        let name = concatenated(
            &unit.stem,
            &format!("{suffix}.{}", self.request.output_extension.unwrap_or(extension)),
        );
        self.request.output_folder.as_ref().map_or(name.clone(), |folder| folder.join(name))
    }

    /// clang's name for the file of one pass.
    pub(crate) fn named_for(&self, unit: &Unit, side: Side, extension: &str) -> PathBuf {
        self.named(unit, &self.suffix_for(side), extension)
    }

    fn suffix_for(&self, side: Side) -> String {
        match side {
            Side::Host => format!("-host-{}", self.host_triple()),
            Side::Device(target) => {
                format!("-{}-{}-{target}", kind_and_triple(target).0, kind_and_triple(target).1)
            }
        }
    }

    pub(crate) fn bundle_name(&self, unit: &Unit, gpu: &GpuUnit, form: Form) -> PathBuf {
        self.named(unit, bundle_suffix(gpu.vendor), form.extension(gpu.vendor))
    }

    pub(crate) fn fat_binary_name(&self, unit: &Unit, vendor: Vendor) -> PathBuf {
        // clang keeps the source's extension in this name alone.
        let extension =
            unit.path.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        self.named(unit, &(extension + bundle_suffix(vendor)), fat_binary_extension(vendor))
    }

    /// The path that the only product of a unit will have, if it is a file for the user.
    pub(crate) fn destination(&self, name: &Path) -> Option<PathBuf> {
        match &self.request.output {
            _ if self.links() => None,
            Some(output) => unless_dash(output),
            None => (self.request.stage != Stage::Preprocess).then(|| name.to_owned()),
        }
    }

    /// Where a pass writes, and the flags that go with that. clang names coverage notes, split DWARF
    /// and the like after its output, so with those it must write to the real path or be told of it.
    pub(crate) fn pass_output(
        &mut self,
        stem: &str,
        extension: &str,
        destination: Option<&Path>,
    ) -> (File, Vec<OsString>) {
        match destination {
            _ if !self.has_side_outputs() => (self.scratch(stem, extension), Vec::new()),
            Some(path) => (File::Given(path.to_owned()), Vec::new()),
            None => {
                let output = self.request.output.as_deref().unwrap_or(Path::new("a"));
                let prefix = if self.links() {
                    concatenated(output.as_os_str(), "-")
                } else {
                    output.with_file_name("")
                };
                (self.scratch(stem, extension), vec!["-dumpdir".into(), Path::new(".").join(prefix).into()])
            }
        }
    }

    fn beside_output(&self, name: impl AsRef<Path>) -> PathBuf {
        self.request.output.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(name)
    }

    pub(crate) fn report_name(&self, gpu: &GpuUnit, target: Target) -> PathBuf {
        self.beside_output(format!("{}{}", gpu.name, self.suffix_for(Side::Device(target))))
    }

    pub(crate) fn deliver_products(
        &mut self,
        unit: &Unit,
        mut products: Vec<(PathBuf, File)>,
    ) -> Result<(), Error> {
        let request = self.request;
        let path = unit.path.display();
        match (&mut products[..], &request.output) {
            ([(name, _)], _) if request.output_extension.is_some() => *name = self.named(unit, "", ""),
            ([_, _, ..], Some(output))
                if unless_dash(output).is_some() && output != Path::new("/dev/null") =>
            {
                refuse!(
                    "'{path}' gives {} outputs, one for each pass, and -o can name only one; pass --gpu-bundle-output to get them \
                 in one file, drop -o to get a file for each, or name a single target",
                    products.len()
                )
            }
            _ => {}
        }
        for (name, file) in products {
            let destination = self.destination(&name);
            if let Some(taken) =
                destination.as_ref().filter(|&path| path != Path::new("/dev/null") && self.is_taken(path))
            {
                match request.output {
                    Some(_) => refuse!(
                        "several inputs give an output each, and -o can name only one; drop -o, or compile them one at a time"
                    ),
                    None => refuse!(
                        "'{path}' and another input would both be compiled to '{}'; compile them one at a time",
                        taken.display()
                    ),
                }
            }
            self.deliver(file, destination, false);
        }
        Ok(())
    }

    fn is_taken(&self, path: &Path) -> bool {
        self.destinations
            .get(&Some(path.to_owned()))
            .is_some_and(|&index| !self.plan.outputs[index].despite_failure)
    }

    /// Hands a file to the user. Files for the same path follow one another.
    pub(crate) fn deliver(&mut self, file: File, path: Option<PathBuf>, despite_failure: bool) {
        if path.clone().map(File::Given).as_ref() == Some(&file) {
            return;
        }
        match self.destinations.get(&path).map(|&index| &mut self.plan.outputs[index]) {
            Some(kept) if kept.despite_failure => *kept = Output { parts: vec![file], path, despite_failure },
            Some(_) if despite_failure => {}
            Some(output) => output.parts.push(file),
            None => {
                self.destinations.insert(path.clone(), self.plan.outputs.len());
                self.plan.outputs.push(Output { parts: vec![file], path, despite_failure });
            }
        }
    }

    /// Merges the depfiles of a unit's passes into the user's.
    pub(crate) fn deliver_depfile(&mut self, unit: &Unit) {
        let (request, options) = (self.request, &self.request.dependencies);
        let mut passes = std::mem::take(&mut self.depfiles);
        if passes.is_empty() {
            return;
        }
        // The host's list leads, as it does in clang's depfile.
        passes.rotate_right(1);
        let output =
            request.output.as_deref().filter(|_| request.stage != Stage::Dependencies).and_then(unless_dash);
        let object = output.clone().unwrap_or_else(|| self.named(unit, "", "o"));
        let quoted = |(target, quote): &(OsString, bool)| {
            if *quote { quote_for_make(target.as_bytes()) } else { target.as_bytes().to_vec() }
        };
        let mut targets: Vec<Vec<u8>> = options.targets.iter().map(quoted).collect();
        if targets.is_empty() {
            targets.push(quote_for_make(object.as_os_str().as_bytes()));
        }
        let path = match (&options.file, request.stage) {
            (Some(file), _) => unless_dash(file),
            (None, Stage::Dependencies) => request.output.as_deref().and_then(unless_dash),
            (None, _) => {
                Some(object.with_extension("d")).filter(|_| !object.starts_with("/dev")).or(Some(object))
            }
        };
        let pack = Pack::Depfile { targets: targets.join(&b' '), phony: options.phony };
        let file = self.pack(pack, passes, (&unit.stem.to_string_lossy(), "d"));
        self.deliver(file, path, false);
    }

    /// Keeps one stage of one pass, if `-save-temps` asks for that.
    pub(crate) fn keep_temporary(&mut self, gpu: &GpuUnit, side: Side, form: Form, file: &File) {
        self.keep(format!("{}{}.{}", gpu.name, self.suffix_for(side), form.extension(gpu.vendor)), file);
    }

    pub(crate) fn keep_fat_binary(&mut self, gpu: &GpuUnit, file: &File) {
        let vendor = gpu.vendor;
        let source = self.plan.units.last().and_then(|source| source.file_name()).unwrap_or_default();
        self.keep(
            format!("{}{}.{}", source.display(), bundle_suffix(vendor), fat_binary_extension(vendor)),
            file,
        );
    }

    fn keep(&mut self, name: String, file: &File) {
        let path = match &self.request.save_temps {
            None => return,
            Some(SaveTemps::In(folder)) => folder.join(name),
            Some(SaveTemps::BesideOutput) => self.beside_output(name),
        };
        self.deliver(file.clone(), Some(path), true);
    }
}

fn bundle_suffix(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "-cuda-nvptx64-nvidia-cuda",
        Vendor::Amd => "-hip-amdgcn-amd-amdhsa",
    }
}

fn fat_binary_extension(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "fatbin",
        Vendor::Amd => "hipfb",
    }
}
