use std::io::Read;
use std::net::TcpStream;

use crate::support::{Dev, PATIENCE};

#[test]
fn idle_connections_make_way_for_a_health_check() {
    let agent = Dev::new().start();
    let mut idle = Vec::from_iter((0..256).map(|_| TcpStream::connect(agent.http).unwrap()));
    assert_eq!(agent.status("/healthz"), 200);
    idle[0].set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    idle[1].set_nonblocking(true).unwrap();
    assert_eq!(idle[1].read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
