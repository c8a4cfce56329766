//! SeaweedFS, as an S3 server.

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::Duration;

use super::{SECRET, ServerLaunch, TestServer, USER};
use crate::installed;

/// S3 with one bucket, `builds`, which only the keys [`USER`] and [`SECRET`] open.
pub fn s3() -> TestServer {
    TestServer::start(|folder, ports: [u16; 8]| {
        let identities = format!(
            r#"{{"identities": [{{"name": "tests", "actions": ["Read", "Write", "List"],
                "credentials": [{{"accessKey": "{USER}", "secretKey": "{SECRET}"}}]}}]}}"#
        );
        fs::write(folder.join("s3.json"), identities).expect("a writable folder");
        // One volume is enough, and a new master waits ten seconds before it makes a second.
        let growth = "[master.volume_growth]\ncopy_1 = 1\n";
        fs::write(folder.join("master.toml"), growth).expect("a writable folder");
        let mut command = Command::new(installed("tools/bin/weed"));
        command.args(ARGUMENTS.split_whitespace());
        let mut leftovers = Vec::new();
        for (service, pair) in ["master", "volume", "filer", "s3"].iter().zip(ports.chunks(2)) {
            let (http, grpc) = (pair[0], pair[1]);
            command.args([format!("-{service}.port={http}"), format!("-{service}.port.grpc={grpc}")]);
            leftovers.push(format!("/tmp/seaweedfs-{service}-grpc-{grpc}.sock").into());
        }
        let (filer, s3) = (ports[4], ports[6]);
        let url = format!("s3://{USER}:{SECRET}@builds/cache?endpoint=http://127.0.0.1:{s3}");
        // Version 4.18 takes one write at once, and holds up the next until it is 15 seconds old.
        let is_ready =
            move || answers(s3, READ_UNSIGNED, 403) && (0..2).all(|_| answers(filer, MAKE_BUCKET, 201));
        ServerLaunch { leftovers, ..ServerLaunch::new(command, url, is_ready) }
    })
}

const ARGUMENTS: &str = "
    server -dir=store -ip=127.0.0.1 -ip.bind=127.0.0.1
    -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 -volume.minFreeSpace=0
    -filer -filer.localSocket=filer.sock
    -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0";

/// A bucket is a folder of the filer's. Storing a file in it makes it, and shows that a volume is ready.
const MAKE_BUCKET: &str = "PUT /buckets/builds/ready HTTP/1.0\r\nContent-Length: 3\r\n\r\nyes";
/// This names another bucket, because the server remembers that a bucket was absent.
const READ_UNSIGNED: &str = "GET /other/ready HTTP/1.0\r\n\r\n";

fn answers(port: u16, request: &str, status: u16) -> bool {
    let exchange = || {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_read_timeout(Some(Duration::from_secs(20)))?;
        socket.write_all(request.as_bytes())?;
        io::read_to_string(socket)
    };
    exchange().is_ok_and(|reply| reply.starts_with(&format!("HTTP/1.0 {status}")))
}
