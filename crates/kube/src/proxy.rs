//! Chooses the proxy for a server, by the rules that Go and so kubectl follow.
//!
//! kube-client has other rules. It ignores `HTTP_PROXY`, and all of the variables inside a pod. It sends loopback
//! through the proxy, lets `NO_PROXY` override a `proxy-url`, and fails on an empty entry in that list. hyper-util's
//! matcher follows curl, which knows neither ports nor `*.` in `NO_PROXY`.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use crate::error::InvalidProxy;

/// An HTTP, HTTPS or SOCKS5 proxy.
#[derive(Clone)]
pub struct Proxy {
    /// The scheme, host and port, which may be shown.
    pub(crate) address: Uri,
    pub(crate) login: Option<ProxyLogin>,
}

#[derive(Clone)]
#[cfg_attr(test, derive(Debug, PartialEq))]
pub(crate) struct ProxyLogin {
    pub name: String,
    pub password: String,
}

impl Proxy {
    /// The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` give for a server.
    pub fn from_environment(server: &Uri) -> Result<Option<Self>, InvalidProxy> {
        Self::choose(server, |name| std::env::var(name).ok())
    }

    fn choose(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, InvalidProxy> {
        let in_either_case =
            |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|value| !value.is_empty());

        let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        let Some(url) = in_either_case(name) else { return Ok(None) };
        if is_direct(server, &in_either_case("NO_PROXY").unwrap_or_default()) {
            return Ok(None);
        }
        Self::parse(name, &url).map(Some)
    }

    /// Reads `[SCHEME://][USER[:PASSWORD]@]HOST[:PORT]`. An error names the `setting`, and never repeats the text.
    pub(crate) fn parse(setting: &'static str, text: &str) -> Result<Self, InvalidProxy> {
        let invalid = || InvalidProxy { setting };
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (scheme, default_port) = match scheme.to_lowercase().as_str() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            "socks5" | "socks5h" => ("socks5", 1080),
            _ => return Err(invalid()),
        };
        let (login, host_and_port) = match rest.rsplit_once('@') {
            Some((login, host_and_port)) => (Some(ProxyLogin::parse(login)), host_and_port),
            None => (None, rest),
        };

        let given: Uri = format!("{scheme}://{host_and_port}").parse().map_err(|_| invalid())?;
        let host = given.host().ok_or_else(invalid)?;
        let port = given.port_u16().unwrap_or(default_port);
        let address = format!("{scheme}://{host}:{port}").parse().map_err(|_| invalid())?;
        Ok(Self { address, login })
    }
}

impl ProxyLogin {
    fn parse(text: &str) -> Self {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (name, password) = text.split_once(':').unwrap_or((text, ""));
        Self { name: decode(name), password: decode(password) }
    }
}

/// Whether a server is reached without a proxy: it is on this machine, or `NO_PROXY` names it.
fn is_direct(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    if host == "localhost" || ip_address(&host).is_some_and(|address| address.is_loopback()) {
        return true;
    }
    no_proxy.to_lowercase().split(',').any(|entry| entry_matches(entry.trim(), &host, port))
}

/// An entry of `NO_PROXY` is `*`, a network, or an address or domain with an optional port.
fn entry_matches(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip_address(host).is_some_and(|address| network.contains(&address));
    }

    let (name, only_port) = match entry.rsplit_once(':') {
        // The colons of a bare IPv6 address do not introduce a port.
        Some((name, only_port)) if ip_address(entry).is_none() => (name.trim_matches(['[', ']']), only_port),
        _ => (entry, ""),
    };
    if !only_port.is_empty() && only_port.parse() != Ok(port) {
        return false;
    }
    match ip_address(host) {
        Some(address) => ip_address(name) == Some(address),
        None => domain_matches(name, host),
    }
}

/// `example.com` stands for itself and its subdomains. With `.` or `*.` before it, it stands only for the subdomains.
fn domain_matches(domain: &str, host: &str) -> bool {
    if domain.is_empty() || ip_address(domain).is_some() {
        return false;
    }
    match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

fn ip_address(text: &str) -> Option<IpAddr> {
    text.parse::<IpAddr>().ok().map(|address| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        let list =
            "Corp.example, .svc,*.wild.test,10.0.0.0/8,192.0.2.1,[2001:db8::1]:6443,2001:db8::2,port.test:8443,,";
        let direct =
            ["localhost", "127.3.0.1:1", "[::1]", "corp.example", "a.CORP.example:1", "api.svc", "a.wild.test"];
        let by_address = ["10.9.9.9", "192.0.2.1:6443", "[2001:db8::1]:6443", "[2001:db8::2]", "port.test:8443"];
        let proxied = ["xcorp.example", "svc", "wild.test", "11.0.0.1", "[2001:db8::1]", "port.test", "a.localhost"];
        for host in direct.iter().chain(&by_address).chain(&proxied) {
            let server = format!("https://{host}").parse().unwrap();
            assert_eq!(is_direct(&server, list), !proxied.contains(host), "{host}");
            assert!(is_direct(&server, "*"));
        }
    }

    #[test]
    fn the_variable_of_the_scheme_counts_and_only_when_it_is_needed() {
        let choose = |server: &str, variables: &[(&str, &str)]| {
            let variable =
                |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
            Proxy::choose(&server.parse().unwrap(), variable)
                .map(|found| found.map(|it| (it.address.to_string(), it.login)))
        };
        let login = Some(ProxyLogin { name: "ann".into(), password: "a@b".into() });
        let both = [("HTTPS_PROXY", ""), ("https_proxy", "ann:a%40b@gate:3128"), ("HTTP_PROXY", "socks5h://socks")];
        assert_eq!(choose("https://api", &both), Ok(Some(("http://gate:3128/".into(), login))));
        assert_eq!(choose("http://api", &both), Ok(Some(("socks5://socks:1080/".into(), None))));
        let broken = [("HTTPS_PROXY", "ftp://ann:hunter2@gate"), ("no_proxy", "near")];
        assert_eq!(choose("https://near", &broken), Ok(None));
        let error = choose("https://far", &broken).unwrap_err().to_string();
        assert!(error.starts_with("HTTPS_PROXY") && !error.contains("hunter"), "{error}");
    }
}
