//! The other launchers.

use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use fatcc_testkit::installed;

use crate::lab::{Lab, cpu_time_of};

pub(crate) const NVCC: &str = "nvcc 12.9";
pub(crate) const CCACHE: &str = "ccache 4.14";
pub(crate) const SCCACHE: &str = "sccache 0.19";

pub(crate) fn ccache() -> String {
    installed("tools/bin/ccache").display().to_string()
}

/// sccache, whose server is stopped at the end.
pub(crate) struct Sccache {
    pub program: String,
    server: Child,
}

impl Sccache {
    pub(crate) fn start(lab: &Lab) -> Self {
        let program = installed("sccache/bin/sccache").display().to_string();
        let variables =
            [("SCCACHE_START_SERVER", "1"), ("SCCACHE_NO_DAEMON", "1"), ("SCCACHE_IDLE_TIMEOUT", "0")];
        let mut server =
            lab.command(&program).envs(variables).stderr(Stdio::null()).spawn().expect("sccache");
        while !lab.path("sccache.socket").exists() {
            assert!(server.try_wait().is_ok_and(|ended| ended.is_none()), "sccache's server has ended");
            thread::sleep(Duration::from_millis(20));
        }
        Self { program, server }
    }

    /// Of its server, which runs the compilers.
    pub(crate) fn cpu_time(&self) -> f64 {
        cpu_time_of(self.server.id())
    }
}

impl Drop for Sccache {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
