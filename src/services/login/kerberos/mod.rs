//! The server's side of SASL GSSAPI (RFC 4752), through the system's Kerberos library. Its keys are in `$KRB5_KTNAME`.

mod rules;

use std::ops::ControlFlow;

use anyhow::anyhow;
use libgssapi::context::{CtxFlags, SecurityContext, ServerCtx};
use libgssapi::credential::{Cred, CredUsage};
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_HOSTBASED_SERVICE, OidSet};
use parking_lot::Mutex;

use super::{LoginError, Proven};
use rules::Rules;

/// The only security layer on offer, as in Kafka: none. It is followed by a buffer size of 0.
const NO_LAYER: [u8; 4] = [1, 0, 0, 0];

pub struct Kerberos {
    credential: Cred,
    rules: Rules,
}

pub struct Negotiation {
    /// The mutex only makes it `Sync`.
    context: Mutex<ServerCtx>,
    has_offered_layers: bool,
}

impl Kerberos {
    pub fn new(service: &str, rules: &str) -> anyhow::Result<Kerberos> {
        let rules = rules.parse().map_err(|error| anyhow!("--kerberos-rules is invalid: {error}"))?;
        let acquire = || {
            // A service name without a host matches every key of that service in the keytab.
            let name = Name::new(service.as_bytes(), Some(GSS_NT_HOSTBASED_SERVICE))?;
            Cred::acquire(Some(&name), None, CredUsage::Accept, Some(&OidSet::singleton(GSS_MECH_KRB5)?))
        };
        let credential = acquire().map_err(|error| {
            anyhow!("cannot act as the Kerberos service {service}: {error}; set KRB5_KTNAME to a keytab with its keys")
        })?;
        Ok(Kerberos { credential, rules })
    }

    pub fn begin(&self) -> Negotiation {
        Negotiation { context: ServerCtx::new(Some(self.credential.clone())).into(), has_offered_layers: false }
    }

    /// The user, or else the next message to send. It reads the keytab and writes the replay cache, so it blocks.
    pub fn step(
        &self,
        negotiation: &mut Negotiation,
        message: &[u8],
    ) -> Result<ControlFlow<Proven, Vec<u8>>, LoginError> {
        let context = negotiation.context.get_mut();
        if !context.is_complete() {
            let reply = context.step(message, None).map_err(LoginError::because)?;
            // A Kerberos context is complete after one message. If this one is not, the library is negotiating another
            // mechanism, which we do not offer.
            if !context.is_complete() {
                return Err(LoginError::malformed());
            }
            if let Some(reply) = reply {
                return Ok(ControlFlow::Continue(reply.to_vec()));
            }
        }
        if !std::mem::replace(&mut negotiation.has_offered_layers, true) {
            return Ok(ControlFlow::Continue(context.wrap(false, &NO_LAYER).map_err(LoginError::because)?.to_vec()));
        }
        // The client's answer names a security layer, and then a user to act as. Like Kafka, we ignore that user and
        // take the one in the ticket.
        let choice = context.unwrap(message).map_err(LoginError::because)?;
        let info = context.info().map_err(LoginError::because)?;
        if choice.first() != NO_LAYER.first() || info.flags.contains(CtxFlags::GSS_C_ANON_FLAG) {
            return Err(LoginError::because("the client is anonymous, or wants a security layer"));
        }
        let (principal, service) = (info.source_name.to_string(), info.target_name.to_string());
        match self.rules.user(&principal, service.rsplit('@').next().unwrap_or_default()) {
            Some(user) => Ok(ControlFlow::Break(Proven::user(user))),
            None => Err(LoginError::because(format!("no rule of --kerberos-rules names a user for {principal}"))),
        }
    }
}
