//! Each kind of cache against its real server.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::thread::{self, JoinHandle};

use bazel_remote_apis::build::bazel::remote::execution::v2::ActionResult;
use fatcc_remote::{FileDigest, SharedCache};
use fatcc_testkit::servers::{self, Certificates, SECRET, USER};
use prost::Message;

use crate::{cache, fails, in_parallel, noise, server_at};

const KEY: &str = "v1/ac/0123";

/// What every cache must do. It leaves "kept" under `KEY`.
fn behaves(url: &str) {
    let (first, second) = (cache(url), cache(url));
    assert!(!first.is_read_only());
    assert_eq!(first.get(KEY).unwrap(), None);
    for bytes in [noise(5 << 20), Vec::new(), b"kept".to_vec()] {
        first.put(KEY, bytes.clone()).unwrap();
        assert!(second.get(KEY).unwrap() == Some(bytes));
    }
    in_parallel(8, |index| {
        let (key, bytes) = (format!("v1/cas/{index}"), noise(50_000 * index));
        first.put(&key, bytes.clone()).unwrap();
        assert!(first.get(&key).unwrap() == Some(bytes));
    });

    let reader = cache(&format!("{url}{}read-only", if url.contains('?') { '&' } else { '?' }));
    assert!(reader.is_read_only());
    reader.put(KEY, b"ignored".to_vec()).unwrap();
    assert_eq!(reader.get(KEY).unwrap().unwrap(), b"kept");
}

#[track_caller]
fn reads_with(url: &str, variables: &[(&str, &str)]) {
    let cache = SharedCache::open(&server_at(url, variables)).unwrap();
    assert_eq!(cache.get(KEY).unwrap().unwrap(), b"kept");
}

#[test]
fn folder() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("team cache #100%");
    behaves(root.to_str().unwrap());
    reads_with(&format!("file://{}/team%20cache%20%23100%25", folder.path().display()), &[]);

    let mode = |path| fs::metadata(path).unwrap().permissions().mode();
    fs::write(root.join("ordinary"), "").unwrap();
    assert_eq!(mode(root.join("v1/ac/01/0123")), mode(root.join("ordinary")));
    assert_eq!(fs::read_dir(root.join("v1/ac/01")).unwrap().count(), 1);
    fails(cache(root.join("ordinary").to_str().unwrap()).put(KEY, vec![1]), "cannot write");
}

#[test]
fn redis() {
    let server = servers::redis();
    let url = server.url();
    behaves(&url);
    assert_eq!(cache(&format!("{url}/3")).get(KEY).unwrap(), None);
    reads_with(&url.replace("//:", "//default:"), &[]);

    let anonymous = url.replace(&format!(":{SECRET}@"), "");
    reads_with(&anonymous, &[("REDISCLI_AUTH", SECRET)]);
    fails(cache(&anonymous).get(KEY), "wants a password");
    fails(cache(&url.replace(SECRET, "wrong-horse")).get(KEY), "refused the user name or the password");
}

#[test]
fn redis_over_tls() {
    let certificates = Certificates::generate();
    behaves(&servers::redis_tls(&certificates).url());
}

#[test]
fn http() {
    let server = servers::nginx();
    behaves(&server.url());
    assert_eq!(fs::read(server.store().join("cache").join(KEY)).unwrap(), b"kept");
}

#[test]
fn bazels_layout_over_http() {
    let server = servers::nginx();
    behaves(&server.url_with("layout=bazel"));
    let stored = |path: String| fs::read(server.store().join("cache").join(path)).unwrap();
    let entry = FileDigest::of_bytes(b"kept").hex();
    assert_eq!(stored(format!("cas/{entry}")), b"kept");
    // bazel-remote takes only a result under a digest, and checks that it has the result's files.
    let result = stored(format!("ac/{}", FileDigest::of_bytes(format!("fatcc/{KEY}").as_bytes()).hex()));
    assert_eq!(
        ActionResult::decode(&result[..]).unwrap().output_files[0].digest.as_ref().unwrap().hash,
        entry
    );
}

#[test]
fn the_action_cache_of_a_farm() {
    behaves(&servers::buildbox().url());
}

/// An HTTP proxy for one connection, which returns the request that it was sent.
fn tunnel() -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:pw@{}", listener.local_addr().unwrap());
    let serve = move || {
        let (client, _) = listener.accept().unwrap();
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let server = TcpStream::connect(request.split(' ').nth(1).unwrap()).unwrap();
        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
        }
        request
    };
    (url, thread::spawn(serve))
}

#[test]
fn https() {
    let certificates = Certificates::generate();
    let server = servers::nginx_tls(&certificates);
    let url = server.url();
    behaves(&url);

    let anonymous = url.replace(&format!("{USER}:{SECRET}@"), "");
    reads_with(&anonymous, &[("FATCC_REMOTE_CACHE_TOKEN", SECRET)]);
    fails(cache(&anonymous).put(KEY, vec![1]), "401 Unauthorized; check the credentials");
    fails(cache(&url.replace(SECRET, "wrong-horse")).get(KEY), "401");
    let (proxy, request) = tunnel();
    reads_with(&url, &[("https_proxy", &proxy)]);
    let request = request.join().unwrap();
    assert!(request.starts_with("CONNECT ") && request.contains("Basic bWU6cHc="), "{request}");
    fails(
        SharedCache::open(&server_at(&url, &[("HTTPS_PROXY", &proxy)])).unwrap().get(KEY),
        "through HTTPS_PROXY",
    );
    reads_with(&url, &[("HTTPS_PROXY", &proxy), ("NO_PROXY", "example.com, localhost, 127.0.0.0/8")]);

    let strangers = Certificates::generate();
    fails(cache(&url.replace(&certificates.authority(), &strangers.authority())).get(KEY), "TLS failed");
}

#[test]
fn s3() {
    let server = servers::s3();
    let url = server.url();
    behaves(&url);
    assert_eq!(cache(&url.replace("/cache?", "/other/prefix?")).get(KEY).unwrap(), None);
    fails(cache(&url.replace(SECRET, "wrong-horse")).get(KEY), "SignatureDoesNotMatch");
    fails(cache(&url.replace("@builds", "@absent")).get(KEY), "NoSuchBucket");

    let anonymous = url.replace(&format!("{USER}:{SECRET}@"), "");
    fails(cache(&anonymous).get(KEY), "AccessDenied");
    let (bucket, endpoint) = anonymous.split_once("?endpoint=").unwrap();
    reads_with(
        bucket,
        &[("AWS_ENDPOINT_URL", endpoint), ("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", SECRET)],
    );

    let home = tempfile::tempdir().unwrap();
    let profiles = format!(
        "[default]\naws_access_key_id=other\naws_secret_access_key=other\n\n\
         [ci]\naws_access_key_id = {USER}\naws_secret_access_key = {SECRET}\n"
    );
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/credentials"), profiles).unwrap();
    reads_with(&anonymous, &[("HOME", home.path().to_str().unwrap()), ("AWS_PROFILE", "ci")]);

    let config = format!(
        "[profile team]\r\nendpoint_url = {endpoint}\r\naws_access_key_id = {USER}\r\naws_secret_access_key = {SECRET}\r\n"
    );
    fs::write(home.path().join(".aws/config"), config).unwrap();
    reads_with(bucket, &[("HOME", home.path().to_str().unwrap()), ("AWS_PROFILE", "team")]);
}

#[test]
fn a_bucket_may_be_named_in_the_host() {
    let certificates = Certificates::generate();
    for (style, host) in [("", "s3.invalid"), ("&style=virtual", "builds.s3.invalid")] {
        // Only the proxy hears of that host.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        let asked = thread::spawn(move || {
            BufReader::new(listener.accept().unwrap().0).lines().next().unwrap().unwrap()
        });
        let url = format!("s3://builds?endpoint=https://s3.invalid&ca={}{style}", certificates.authority());
        fails(
            SharedCache::open(&server_at(&url, &[("HTTPS_PROXY", &proxy)])).unwrap().get(KEY),
            "HTTPS_PROXY",
        );
        assert_eq!(asked.join().unwrap(), format!("CONNECT {host}:443 HTTP/1.1"));
    }
}
