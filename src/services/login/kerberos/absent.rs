//! Takes the module's place in a build without the feature `gssapi`. A `Kerberos` cannot be made.

use std::ops::ControlFlow;

use super::{LoginError, Proven};

pub enum Kerberos {}
pub struct Negotiation;

impl Kerberos {
    pub fn new(_service: &str, _rules: &str) -> anyhow::Result<Kerberos> {
        anyhow::bail!("--kerberos-service needs a build with Kerberos: cargo build --release --features gssapi")
    }

    pub fn begin(&self) -> Negotiation {
        match *self {}
    }

    pub fn step(&self, _: &mut Negotiation, _: &[u8]) -> Result<ControlFlow<Proven, Vec<u8>>, LoginError> {
        match *self {}
    }
}
