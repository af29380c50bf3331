//! `HOST:PORT`, to listen on or to advertise.

use std::fmt;
use std::io::ErrorKind;
use std::net::IpAddr;
use std::str::FromStr;

use anyhow::anyhow;
use tokio::net::{TcpListener, TcpSocket, lookup_host};

use super::own_address;

/// The backlog is large because, when an agent stops, all its clients connect to the others at once.
const BACKLOG: u32 = 4096;
const AUTO: &str = "auto";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Address, Self::Err> {
        let parse = || {
            let (host, port) = text.trim().rsplit_once(':')?;
            let host = match url::Host::parse(host).ok()? {
                url::Host::Ipv6(address) => address.to_string(),
                host => host.to_string(),
            };
            Some(Address { host, port: port.parse().ok()? })
        };
        parse().ok_or("write it as HOST:PORT, such as 127.0.0.1:9092 or [::1]:9092")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::runtime::text::address(&self.host, self.port))
    }
}

impl Address {
    /// Listens here. `flag` is the setting to name if that fails.
    pub async fn bind(&self, flag: &str) -> anyhow::Result<TcpListener> {
        let listen = async {
            let address =
                lookup_host((self.host.as_str(), self.port)).await?.next().ok_or(ErrorKind::AddrNotAvailable)?;
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        };
        listen.await.map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => {
                anyhow!("cannot listen on {self}: the port is in use; stop what uses it, or choose another with {flag}")
            }
            _ => anyhow!("cannot listen on {self}: {error}; choose an address of this machine with {flag}"),
        })
    }

    /// Whether it stands for all interfaces.
    pub fn is_unspecified(&self) -> bool {
        self.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
    }

    /// Replaces the host `auto` with this machine's own address. `flag` is the setting to name if there is none.
    pub async fn with_own_host(self, flag: &str) -> anyhow::Result<Address> {
        if self.host != AUTO {
            return Ok(self);
        }
        let own = own_address::of_name().await.or_else(own_address::of_interface).ok_or_else(|| {
            anyhow!("neither this machine's name nor its routes tell its address; give {flag} a host instead of auto")
        })?;
        Ok(Address { host: own.to_string(), ..self })
    }
}
