//! Bad URLs, variables and keys. Nothing here connects.

use fatcc_remote::{FarmConnection, SharedCache};

use crate::{cache, fails, server_at};

#[test]
fn a_bad_cache_url_is_explained_but_not_quoted() {
    for (url, expected) in [
        ("", "malformed"),
        ("relative/horse", "malformed"),
        ("ftp://me:horse@127.0.0.1", "starts with redis://"),
        ("horse:horse@127.0.0.1", "starts with redis://"),
        ("redis://me:a/horse@127.0.0.1", "percent-encode"),
        ("http://horse:12/horse@127.0.0.1", "percent-encode"),
        ("http://horse:12#horse@127.0.0.1", "percent-encode"),
        ("http://horse:12?horse@127.0.0.1", "unknown option"),
        ("redis://horse@127.0.0.1", "needs a password"),
        ("redis://127.0.0.1/horse", "database number"),
        ("redis:", "no host"),
        ("file://horse/cache", "three slashes"),
        ("/cache?readonly", "take read-only, timeout"),
        ("/cache?read-only=horse", "takes no value"),
        ("/cache?timeout=0", "takes seconds"),
        ("/cache?timeout=NaN", "takes seconds"),
        ("/cache?timeout=1e99", "takes seconds"),
        ("s3://127.0.0.1:9000/bucket", "?endpoint="),
        ("s3://bucket?endpoint=ftp://me:horse@127.0.0.1", "endpoint looks like"),
        ("s3://bucket?endpoint=http://127.0.0.1&region=a/b", "region looks like"),
        ("https://127.0.0.1?ca=/absent.pem", "cannot read /absent.pem"),
        ("https://127.0.0.1?ca=/dev/null", "no certificate authority"),
    ] {
        fails(SharedCache::open(&server_at(url, &[])), expected);
    }
}

#[test]
fn incomplete_aws_credentials_are_explained() {
    let open = |variables| SharedCache::open(&server_at("s3://bucket?endpoint=http://127.0.0.1", variables));
    fails(open(&[("AWS_SECRET_ACCESS_KEY", "horse")]), "set both");
    fails(open(&[("AWS_PROFILE", "ci")]), "no keys for the profile 'ci'");
}

#[test]
fn a_bad_farm_url_is_explained_but_not_quoted() {
    for (url, expected) in [
        ("127.0.0.1:8980", "malformed"),
        ("http://me:horse@127.0.0.1", "grpc://HOST:PORT"),
        ("unix:", "unix:PATH"),
        ("unix://horse/socket", "unix:PATH"),
        ("grpc://127.0.0.1/horse", "?instance=NAME"),
        ("grpc://127.0.0.1?key=horse", "header.NAME"),
        ("grpc://127.0.0.1?header.key=horse%0A", "header is malformed"),
        ("grpc://127.0.0.1?header.a%20horse=1", "header is malformed"),
        ("grpc://127.0.0.1?header.key-bin=horse", "header is malformed"),
    ] {
        fails(FarmConnection::open(&server_at(url, &[])), expected);
    }
    let variables = [("FATCC_REMOTE_EXEC_HEADERS", "Bearer horse")];
    fails(FarmConnection::open(&server_at("grpc://127.0.0.1", &variables)), "NAME=VALUE");
}

#[test]
fn a_key_stays_below_the_root() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache(folder.path().join("cache").to_str().unwrap());
    for key in ["", "../outside", "v1//a", "v1/a?b", "v1/é"] {
        fails(cache.get(key), "is not a cache key");
        fails(cache.put(key, vec![1]), "is not a cache key");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
