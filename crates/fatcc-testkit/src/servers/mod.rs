//! Real cache and build servers, each with an empty store, on loopback or a Unix socket.
//!
//! A server gets a folder of its own and none of the caller's environment. Dropping it kills it.

mod buildbox;
mod nginx;
mod redis;
mod seaweed;
mod tls;

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub use self::buildbox::buildbox;
pub use self::nginx::{nginx, nginx_tls, tls_proxy};
pub use self::redis::{redis, redis_tls};
pub use self::seaweed::s3;
pub use self::tls::Certificates;

/// The user name, or S3 access key, of the servers that ask for one.
pub const USER: &str = "builder-7";
/// The password, token or S3 secret key of the servers that ask for one.
pub const SECRET: &str = "correct-horse-42";

pub struct TestServer {
    process: Child,
    url: String,
    folder: TempDir,
    leftovers: Vec<PathBuf>,
}

impl TestServer {
    /// The URL to give fatcc, with any credentials and options that it needs.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The URL with more options, such as `read-only&timeout=1`.
    pub fn url_with(&self, options: &str) -> String {
        format!("{}{}{options}", self.url, if self.url.contains('?') { '&' } else { '?' })
    }

    /// The folder in which the server keeps its data, if it keeps any on disk.
    pub fn store(&self) -> PathBuf {
        self.folder.path().join("store")
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Starts the server that `describe` sets up in a folder, given `N` free ports.
    fn start<const N: usize>(describe: impl Fn(&Path, [u16; N]) -> ServerLaunch) -> Self {
        let mut log = String::new();
        // Another test may take a port before the server binds it.
        for _ in 0..3 {
            let folder = tempfile::tempdir().expect("a temporary folder");
            fs::create_dir(folder.path().join("store")).expect("a writable folder");
            let ServerLaunch { mut command, url, is_ready, leftovers } =
                describe(folder.path(), free_ports());
            let output = File::create(folder.path().join("log")).expect("a writable folder");
            let process = (command.current_dir(folder.path()).env_clear())
                .env("PATH", "/usr/bin:/bin")
                .envs([("HOME", folder.path()), ("TMPDIR", folder.path())])
                .stdin(Stdio::null())
                .stdout(output.try_clone().expect("a spare file descriptor"))
                .stderr(output)
                .spawn()
                .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
            let mut server = Self { process, url, folder, leftovers };
            if server.becomes(&is_ready) {
                return server;
            }
            log = fs::read_to_string(server.folder.path().join("log")).unwrap_or_default();
        }
        panic!("a server did not start:\n{log}");
    }

    fn becomes(&mut self, is_ready: &dyn Fn() -> bool) -> bool {
        let deadline = Instant::now() + Duration::from_secs(60);
        while Instant::now() < deadline && matches!(self.process.try_wait(), Ok(None)) {
            if is_ready() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        // Both fail only if the server has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
        self.leftovers.iter().for_each(|path| _ = fs::remove_file(path));
    }
}

struct ServerLaunch {
    command: Command,
    url: String,
    is_ready: Box<dyn Fn() -> bool>,
    /// Files that the server insists on making outside its folder.
    leftovers: Vec<PathBuf>,
}

impl ServerLaunch {
    fn new(command: Command, url: String, is_ready: impl Fn() -> bool + 'static) -> Self {
        Self { command, url, is_ready: Box::new(is_ready), leftovers: Vec::new() }
    }
}

fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port"));
    listeners.map(|listener| listener.local_addr().expect("a bound socket").port())
}

fn listens(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
}
