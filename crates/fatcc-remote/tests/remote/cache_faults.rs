//! Cache servers that are down, silent, slow or confused.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread::{self, sleep};
use std::time::Duration;

use fatcc_remote::SharedCache;

use crate::{Run, cache, fails, farm, noise, server_at};

const KEY: &str = "v1/ac/0123";

/// Hands each connection, with its number, to `serve`.
fn fake(serve: impl Fn(usize, TcpStream) -> io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        listener.incoming().flatten().enumerate().for_each(|(n, socket)| _ = serve(n, socket))
    });
    address
}

fn request(socket: &TcpStream) -> String {
    BufReader::new(socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn reply(mut socket: &TcpStream, status: &str, body: &str) -> io::Result<()> {
    write!(socket, "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn every_protocol(address: SocketAddr, options: &str) -> [SharedCache; 3] {
    [
        format!("redis://:horse@{address}?{options}"),
        format!("http://me:horse@{address}/horse?{options}"),
        format!("s3://me:horse@bucket?endpoint=http://{address}&{options}"),
    ]
    .map(|url| cache(&url))
}

#[test]
fn a_server_that_is_down_is_an_error() {
    // The near end of a connection holds a port on which nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = holder.local_addr().unwrap();
    for cache in every_protocol(address, "") {
        fails(cache.get(KEY), "cannot connect");
        fails(cache.put(KEY, vec![1]), "cannot connect");
    }
    let action = fatcc_remote::RemoteAction { arguments: vec!["tool".into()], ..Default::default() };
    fails(farm(&format!("grpc://me:horse@{address}")).run(&action), "cannot connect");
}

#[test]
fn a_silent_server_is_given_up_on() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    for cache in every_protocol(address, "timeout=0.2") {
        fails(cache.get(KEY), "timeout=");
        fails(cache.put(KEY, noise(16 << 20)), "timeout=");
    }
    let action = fatcc_remote::RemoteAction { arguments: vec!["tool".into()], ..Default::default() };
    fails(farm(&format!("grpc://{address}?timeout=0.2")).run(&action), "timeout=");
}

#[test]
fn opening_connects_to_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let _clients = (every_protocol(address, ""), farm(&format!("grpc://{address}")));
    assert_eq!(listener.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);
}

#[test]
fn a_trickle_is_given_up_on() {
    for (scheme, start) in
        [("http", "HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n"), ("redis", "$99999\r\n")]
    {
        let address = fake(move |_, mut socket| {
            socket.peek(&mut [0])?;
            socket.write_all(start.as_bytes())?;
            loop {
                socket.write_all(b"x")?;
                sleep(Duration::from_millis(10));
            }
        });
        fails(cache(&format!("{scheme}://{address}?timeout=0.3")).get(KEY), "too slow");
    }
}

#[test]
fn a_steady_download_may_outlast_the_timeout() {
    let address = fake(|_, mut socket| {
        request(&socket);
        write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 30 * 300_000)?;
        for _ in 0..30 {
            socket.write_all(&[7; 300_000])?;
            sleep(Duration::from_millis(50));
        }
        Ok(())
    });
    assert!(cache(&format!("http://{address}?timeout=1")).get(KEY).unwrap() == Some(vec![7; 30 * 300_000]));
}

#[test]
fn a_truncated_download_is_an_error() {
    let address = fake(|_, mut socket| {
        request(&socket);
        socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf")
    });
    fails(cache(&format!("http://{address}")).get(KEY), "the connection failed");
}

#[test]
fn a_busy_server_and_a_closed_connection_are_tried_again() {
    let address = fake(|number, socket| {
        request(&socket);
        reply(&socket, if number == 1 { "503 Slow Down" } else { "200 OK" }, "entry")
    });
    let cache = cache(&format!("http://{address}"));
    for _ in 0..3 {
        assert_eq!(cache.get(KEY).unwrap().unwrap(), b"entry");
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let address = fake(|_, socket| {
        request(&socket);
        reply(&socket, "302 Found\r\nLocation: /horse", "")
    });
    fails(cache(&format!("http://{address}")).get(KEY), "redirects are not followed");
}

#[test]
fn credentials_that_a_server_echoes_are_not_shown() {
    let address = fake(|_, socket| {
        let request = request(&socket);
        assert!(request.contains("X-Amz-Security-Token=token-horse") && !request.contains("secret-horse"));
        reply(&socket, "400 Bad Request", &format!("<Error><Code>ExpiredToken</Code>{request}</Error>"))
    });
    let variables = [
        ("AWS_ACCESS_KEY_ID", "id-horse"),
        ("AWS_SECRET_ACCESS_KEY", "secret-horse"),
        ("AWS_SESSION_TOKEN", "token-horse"),
    ];
    let s3 = SharedCache::open(&server_at(&format!("s3://bucket?endpoint=http://{address}"), &variables));
    fails(s3.unwrap().get(KEY), "ExpiredToken");

    let address = fake(|_, mut socket| {
        socket.peek(&mut [0])?;
        socket.write_all(b"+OK\r\n")?;
        BufReader::new(&socket).lines().map_while(Result::ok).find(|line| line.ends_with(KEY));
        socket.write_all(b"-ERR the password a/horse has expired\r\n")
    });
    fails(cache(&format!("redis://:a%2Fhorse@{address}")).get(KEY), "the password *** has expired");
}

#[test]
fn a_web_identity_is_exchanged_once_for_all_processes() {
    let (folder, (asked, questions)) = (tempfile::tempdir().unwrap(), std::sync::mpsc::channel());
    let sts = fake(move |_, socket| {
        let request = request(&socket);
        asked.send(()).unwrap();
        if !request.contains("RoleArn=arn%3Arole&RoleSessionName=fatcc&WebIdentityToken=horse ") {
            return reply(&socket, "403 Forbidden", "<Code>AccessDenied</Code><Message>horse</Message>");
        }
        reply(
            &socket,
            "200 OK",
            "<AccessKeyId>KEY</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>TOKEN</SessionToken>",
        )
    });
    let s3 = fake(|_, socket| {
        let request = request(&socket);
        let is_signed =
            request.contains("X-Amz-Credential=KEY") && request.contains("X-Amz-Security-Token=TOKEN");
        reply(&socket, if is_signed { "200 OK" } else { "403 Forbidden" }, "entry")
    });
    let token = folder.path().join("token");
    std::fs::write(&token, "horse\r\n").unwrap();
    let get = |role: &str| {
        let variables = [
            ("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_str().unwrap()),
            ("AWS_ROLE_ARN", role),
            ("AWS_ENDPOINT_URL_STS", &format!("http://{sts}")),
        ];
        let mut address = server_at(&format!("s3://bucket?endpoint=http://{s3}"), &variables);
        address.private_folder = Some(folder.path().to_owned());
        SharedCache::open(&address).unwrap().get(KEY)
    };
    for _ in 0..2 {
        assert_eq!(get("arn:role").unwrap().unwrap(), b"entry");
    }
    assert_eq!(questions.try_iter().count(), 1);
    fails(get("arn:other"), "STS refuses the web identity (AccessDenied)");
}
