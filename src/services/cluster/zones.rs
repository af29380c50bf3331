//! Which zone a client is in. Pure.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

/// The keys by which a `client.id` may name its zone. The first is Virga's. The others are those of other diskless
/// brokers, so that clients configured for them need no change.
const TAGS: [&str; 8] =
    ["virga_az", "ws_az", "warpstream_az", "diskless_az", "diskless_rack_id", "automq_az", "zone", "zone_id"];

/// `ZONE=CIDR`: the addresses of one zone's clients.
#[derive(Clone, Debug)]
pub struct ZoneRange {
    zone: String,
    addresses: IpNet,
}

impl FromStr for ZoneRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ZoneRange, Self::Err> {
        let parse = || {
            let (zone, addresses) = text.split_once('=')?;
            Some(ZoneRange { zone: parse_name(zone).ok()?, addresses: addresses.trim().parse().ok()? })
        };
        parse().ok_or("write it as ZONE=CIDR, such as us-east-1a=10.0.0.0/20")
    }
}

/// A zone's name must be one that fits in a `client.id` tag.
pub fn parse_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_plain = !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char));
    if is_plain { Ok(name.into()) } else { Err("a zone's name is made of letters, digits, '-', '_' and '.'") }
}

/// The zone that a client names in its id, else the one that its address lies in. `known` are the agents' zones.
pub fn of_client<'a>(
    client_id: &'a str,
    address: IpAddr,
    ranges: &'a [ZoneRange],
    known: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let Some(tag) = tag(client_id) else {
        let holding = ranges.iter().filter(|range| range.addresses.contains(&address.to_canonical()));
        return holding.max_by_key(|range| range.addresses.prefix_len()).map(|range| range.zone.as_str());
    };
    // Streams and Connect add "-suffixes" to the id, and so to a tag at its end.
    let fits = |zone: &&str| tag.strip_prefix(zone).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
    Some(known.filter(fits).max_by_key(|zone| zone.len()).unwrap_or(tag))
}

fn tag(client_id: &str) -> Option<&str> {
    let mut pairs = client_id.split([',', ';', ' ', '|', '&']).filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, value)| TAGS.contains(key) && !value.is_empty()).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_comes_before_the_address() {
        let ranges = ["wide=10.0.0.0/8", "narrow=10.1.0.0/16"].map(|range| range.parse().unwrap());
        for (client_id, address, expected) in [
            ("app", "127.0.0.1", None),
            ("app", "10.2.0.1", Some("wide")),
            ("app", "10.1.0.1", Some("narrow")),
            ("app", "::ffff:10.1.0.1", Some("narrow")),
            ("virga_az=us-1", "10.1.0.1", Some("us-1")),
            ("app,ws_az=us-1;x=y", "127.0.0.1", Some("us-1")),
            ("app|zone_id=us-1-b&x", "127.0.0.1", Some("us-1-b")),
            ("app diskless_az=us-1-StreamThread-1-consumer", "127.0.0.1", Some("us-1")),
            ("automq_az=us-1-b-producer", "127.0.0.1", Some("us-1-b")),
            ("zone=us-10", "127.0.0.1", Some("us-10")),
            ("time_zone=UTC,virga_az=", "127.0.0.1", None),
        ] {
            let zone = of_client(client_id, address.parse().unwrap(), &ranges, ["us-1", "us-1-b"].into_iter());
            assert_eq!(zone, expected, "{client_id} at {address}");
        }
    }
}
