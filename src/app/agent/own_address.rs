//! This machine's own IP address, which the advertised host `auto` stands for.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use tokio::net::lookup_host;

/// The address of this machine's name. Docker and Kubernetes make that the container's own.
pub async fn of_name() -> Option<IpAddr> {
    let name = read_to_string("/proc/sys/kernel/hostname").ok()?;
    let addresses = lookup_host((name.trim(), 0)).await.ok()?.map(|address| address.ip());
    addresses.filter(is_reachable).min_by_key(IpAddr::is_ipv6)
}

/// The address of this machine's network interface, for where its name has none, as on Fargate in a VPC without DNS
/// hostnames.
pub fn of_interface() -> Option<IpAddr> {
    let table = |name| read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
    choose(&table("fib_trie"), &table("route"), &table("if_inet6"))
}

/// A Fargate task also has a link-local address, which leads only to its metadata service.
fn is_reachable(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !address.is_loopback() && !address.is_link_local(),
        IpAddr::V6(address) => !address.is_loopback() && !address.is_unicast_link_local(),
    }
}

/// Reads the kernel's tables. Of several IPv4 addresses, it takes one in the network of the default route's interface.
/// It does not guess among several that have no such claim.
fn choose(fib_trie: &str, route: &str, if_inet6: &str) -> Option<IpAddr> {
    // The line after an address says what kind it is.
    let local = fib_trie.lines().zip(fib_trie.lines().skip(1)).filter(|(_, kind)| kind.trim() == "/32 host LOCAL");
    let local = local.filter_map(|(line, _)| line.split(' ').next_back()?.parse::<Ipv4Addr>().ok());
    let v4 = BTreeSet::from_iter(local.filter(|address| is_reachable(&IpAddr::V4(*address))));

    let routes = Vec::from_iter(route.lines().filter_map(Route::parse));
    let default = routes.iter().filter(|route| route.mask == 0).min_by_key(|route| route.metric);
    let leads_out = |address: &&Ipv4Addr| {
        let has_it = |route: &&Route<'_>| route.mask != 0 && address.to_bits() & route.mask == route.network;
        routes.iter().filter(has_it).any(|route| default.is_some_and(|default| default.interface == route.interface))
    };
    if !v4.is_empty() {
        return v4.iter().find(leads_out).or(v4.first().filter(|_| v4.len() == 1)).map(|address| IpAddr::V4(*address));
    }
    let v6 = if_inet6.lines().filter_map(|line| u128::from_str_radix(line.split(' ').next()?, 16).ok());
    let v6 = Vec::from_iter(v6.map(|bits| IpAddr::V6(Ipv6Addr::from_bits(bits))).filter(is_reachable));
    v6.first().copied().filter(|_| v6.len() == 1)
}

struct Route<'a> {
    interface: &'a str,
    network: u32,
    mask: u32,
    metric: u32,
}

impl Route<'_> {
    fn parse(line: &str) -> Option<Route<'_>> {
        let fields = Vec::from_iter(line.split_whitespace());
        let [interface, network, _, _, _, _, metric, mask, ..] = fields[..] else { return None };
        // The kernel prints an address's bytes as a number in the machine's own byte order.
        let address = |hex: &str| u32::from_str_radix(hex, 16).ok().map(u32::from_be);
        Some(Route { interface, network: address(network)?, mask: address(mask)?, metric: metric.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V6: &str = "fe800000000000000000000000000001 04 40 20 80     eth0\n\
        00000000000000000000000000000001 01 80 10 80       lo\n\
        20010db8000000000000000000000007 04 40 00 82     eth0\n";

    /// A route is an interface, a network and a mask.
    fn chosen(addresses: &[&str], routes: &[(&str, [u8; 4], [u8; 4])], if_inet6: &str) -> Option<String> {
        let mut trie = String::from("Main:\n  +-- 0.0.0.0/0 3 0 5\n     |-- 10.0.1.255\n        /32 link BROADCAST\n");
        for address in ["127.0.0.1"].iter().chain(addresses).chain(addresses) {
            trie += &format!("     |-- {address}\n        /32 host LOCAL\n");
        }
        let mut table = String::from("Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU\n");
        for (interface, network, mask) in routes {
            let (network, mask) = (u32::from_ne_bytes(*network), u32::from_ne_bytes(*mask));
            table += &format!("{interface}\t{network:08X}\t00000000\t0001\t0\t0\t0\t{mask:08X}\t0\n");
        }
        choose(&trie, &table, if_inet6).map(|address| address.to_string())
    }

    #[test]
    fn the_address_that_others_can_reach_is_chosen() {
        let (default, mask) = (("eth1", [0; 4], [0; 4]), [255, 255, 255, 0]);
        let (outer, inner) = (("eth1", [10, 0, 1, 0], mask), ("bridge", [10, 0, 0, 0], mask));
        let fargate = chosen(&["169.254.172.2", "10.0.1.7"], &[default, outer], V6);
        assert_eq!(fargate.as_deref(), Some("10.0.1.7"));
        assert_eq!(chosen(&["10.0.0.1", "10.0.1.7"], &[default, inner, outer], "").as_deref(), Some("10.0.1.7"));
        assert_eq!(chosen(&["10.9.9.9"], &[default], "").as_deref(), Some("10.9.9.9"));
        assert_eq!(chosen(&["169.254.172.2"], &[], V6).as_deref(), Some("2001:db8::7"));
        assert_eq!(chosen(&["10.0.0.1", "10.0.1.7"], &[inner, outer], V6), None);
        assert_eq!(chosen(&[], &[], ""), None);
    }
}
