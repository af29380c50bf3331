//! What is stored of a password (RFC 5802). It is enough to check a login, but not to log in with.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::pure::limits::SALT_BYTES;

/// The iteration counts that Kafka allows. The lowest is the default of its tools.
pub const ITERATIONS: RangeInclusive<u32> = 4096..=16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    Sha256,
    Sha512,
}

impl Hash {
    pub const ALL: [Hash; 2] = [Hash::Sha256, Hash::Sha512];

    pub fn len(self) -> usize {
        self.hmac().digest_algorithm().output_len()
    }

    pub fn sign(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.hmac(), key), message).as_ref().into()
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.hmac().digest_algorithm(), bytes).as_ref().into()
    }

    fn hmac(self) -> hmac::Algorithm {
        match self {
            Hash::Sha256 => hmac::HMAC_SHA256,
            Hash::Sha512 => hmac::HMAC_SHA512,
        }
    }

    /// Hashes a password with PBKDF2, which takes milliseconds on purpose.
    pub fn salt(self, password: &[u8], salt: &[u8], iterations: u32) -> Vec<u8> {
        let algorithm = match self {
            Hash::Sha256 => pbkdf2::PBKDF2_HMAC_SHA256,
            Hash::Sha512 => pbkdf2::PBKDF2_HMAC_SHA512,
        };
        let mut salted = vec![0; self.len()];
        pbkdf2::derive(algorithm, NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN), salt, password, &mut salted);
        salted
    }
}

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Credential {
    pub hash: Hash,
    pub iterations: u32,
    pub salt: Vec<u8>,
    stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Credential {
    pub fn from_salted(hash: Hash, iterations: u32, salt: Vec<u8>, salted: &[u8]) -> Credential {
        let stored_key = hash.digest(&hash.sign(salted, b"Client Key"));
        Credential { hash, iterations, salt, stored_key, server_key: hash.sign(salted, b"Server Key") }
    }

    pub fn from_password(hash: Hash, iterations: u32, salt: Vec<u8>, password: &[u8]) -> Credential {
        let salted = hash.salt(password, &salt, iterations);
        Credential::from_salted(hash, iterations, salt, &salted)
    }

    /// From what another broker has stored: the salt, the stored key and the server key, in Base64.
    pub fn from_stored(hash: Hash, iterations: u32, parts: [&str; 3]) -> Result<Credential, String> {
        let [salt, stored_key, server_key] = parts.map(|part| BASE64_STANDARD.decode(part).unwrap_or_default());
        let (least, most) = ITERATIONS.into_inner();
        if !ITERATIONS.contains(&iterations) {
            Err(format!("iterations must be from {least} to {most}"))
        } else if !(1..=SALT_BYTES).contains(&salt.len()) || [stored_key.len(), server_key.len()] != [hash.len(); 2] {
            Err(format!("a salt has 1 to {SALT_BYTES} bytes and each key {}, in Base64", hash.len()))
        } else {
            Ok(Credential { hash, iterations, salt, stored_key, server_key })
        }
    }

    pub fn accepts_password(&self, password: &[u8]) -> bool {
        let offered = Credential::from_password(self.hash, self.iterations, self.salt.clone(), password);
        verify_slices_are_equal(&offered.stored_key, &self.stored_key).is_ok()
    }

    /// Checks the client's SCRAM proof. If it is right, gives the signature with which the server proves itself in
    /// turn.
    pub fn countersign(&self, conversation: &[u8], proof: &[u8]) -> Option<Vec<u8>> {
        let mask = self.hash.sign(&self.stored_key, conversation);
        let client_key: Vec<u8> = proof.iter().zip(&mask).map(|(proof, mask)| proof ^ mask).collect();
        let matches = verify_slices_are_equal(&self.hash.digest(&client_key), &self.stored_key).is_ok();
        (matches && proof.len() == mask.len()).then(|| self.hash.sign(&self.server_key, conversation))
    }

    /// `ITERATIONS:SALT:STORED_KEY:SERVER_KEY`, with the bytes in Base64.
    pub fn encode(&self) -> String {
        let bytes = [&self.salt, &self.stored_key, &self.server_key].map(|bytes| BASE64_STANDARD.encode(bytes));
        format!("{}:{}", self.iterations, bytes.join(":"))
    }

    pub fn decode(hash: Hash, text: &str) -> Option<Credential> {
        let mut parts = text.split(':');
        let iterations = parts.next()?.parse().ok()?;
        let mut bytes = || BASE64_STANDARD.decode(parts.next()?).ok();
        Some(Credential { hash, iterations, salt: bytes()?, stored_key: bytes()?, server_key: bytes()? })
    }
}

/// A salt that looks like those of `kafka-configs`, which are 130 bits in base 36. `random` has at least 17 bytes.
pub fn usual_salt(random: &[u8]) -> Vec<u8> {
    let (mut number, mut digits) = (random[..17].to_vec(), Vec::new());
    number[0] &= 0b11;
    while number.iter().any(|&byte| byte != 0) {
        let mut rest = 0;
        for byte in &mut number {
            let part = rest << 8 | usize::from(*byte);
            (*byte, rest) = ((part / 36) as u8, part % 36);
        }
        digits.insert(0, b"0123456789abcdefghijklmnopqrstuvwxyz"[rest]);
    }
    digits
}
