//! Users and their SCRAM credentials.

mod alter_user_scram_credentials;
mod describe_user_scram_credentials;

use crate::services::login::Hash;

/// The mechanisms' numbers on the wire.
pub const MECHANISMS: [(i8, Hash); 2] = [(1, Hash::Sha256), (2, Hash::Sha512)];
