//! Debian's nginx, as an HTTP cache and as the TLS front of a farm.

use std::fs;
use std::process::Command;

use super::{Certificates, SECRET, ServerLaunch, TestServer, USER, listens};
use crate::installed;

const STORE: &str = "root store; dav_methods PUT; create_full_put_path on;";

/// An HTTP cache that is open to all. The entry for a key is the file `cache/KEY` in its store.
pub fn nginx() -> TestServer {
    start("", STORE, |port| format!("http://127.0.0.1:{port}/cache"))
}

/// Like [`nginx`], over TLS, and asking for [`USER`] and [`SECRET`], or for the latter as a bearer token.
pub fn nginx_tls(certificates: &Certificates) -> TestServer {
    let rules = format!(
        "{STORE} {} set $realm cache; auth_basic $realm; auth_basic_user_file users;
         if ($http_authorization = 'Bearer {SECRET}') {{ set $realm off; }}",
        tls_rules(certificates)
    );
    start("ssl", &rules, |port| {
        format!("https://{USER}:{SECRET}@127.0.0.1:{port}/cache?{}", certificates.options())
    })
}

/// A `grpcs://` front for a farm on a Unix socket. It asks for [`SECRET`] in the header `x-api-key`.
pub fn tls_proxy(farm: &TestServer, certificates: &Certificates) -> TestServer {
    let rules = format!(
        "{} if ($http_x_api_key != '{SECRET}') {{ return 401; }} location / {{ grpc_pass {}; }}",
        tls_rules(certificates),
        farm.url()
    );
    let options = format!("header.x-api-key={SECRET}&{}", certificates.options());
    start("ssl http2", &rules, |port| format!("grpcs://127.0.0.1:{port}?{options}"))
}

fn tls_rules(tls: &Certificates) -> String {
    let (certificate, key, authority) = (tls.certificate(), tls.key(), tls.authority());
    format!(
        "ssl_certificate '{certificate}'; ssl_certificate_key '{key}';
         ssl_client_certificate '{authority}'; ssl_verify_client on;"
    )
}

fn start(listen_options: &str, rules: &str, url: impl Fn(u16) -> String) -> TestServer {
    TestServer::start(|folder, [port]| {
        // Without a master there is one process to kill, and it keeps the caller's user.
        let configuration = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{
                 access_log off; client_max_body_size 0;
                 client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
                 uwsgi_temp_path tmp; scgi_temp_path tmp;
                 server {{ listen 127.0.0.1:{port} {listen_options}; {rules} }}
             }}"
        );
        fs::write(folder.join("nginx.conf"), configuration).expect("a writable folder");
        fs::write(folder.join("users"), format!("{USER}:{{PLAIN}}{SECRET}\n")).expect("a writable folder");
        let mut command = Command::new(installed("/usr/sbin/nginx"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
        ServerLaunch::new(command, url(port), move || listens(port))
    })
}
