//! The server's side of SCRAM (RFC 5802), without channel binding and, as in Kafka, without normalizing text.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Credential;
use crate::pure::limits::SCRAM_OPENING_BYTES;

/// The client's first message.
pub struct Opening<'a> {
    pub user: String,
    header: &'a str,
    bare: &'a str,
    nonce: &'a str,
}

/// What the client's proof must cover.
pub struct Challenge {
    header: String,
    nonce: String,
    conversation: String,
}

impl<'a> Opening<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Opening<'a>> {
        let text = str::from_utf8(message).ok().filter(|text| text.len() <= SCRAM_OPENING_BYTES)?;
        let (acting_as, bare) = text.strip_prefix(['n', 'y'])?.strip_prefix(',')?.split_once(',')?;
        let mut attributes = bare.split(',');
        let (name, nonce) = (attributes.next()?.strip_prefix("n=")?, attributes.next()?.strip_prefix("r=")?);
        let acts_as_itself = acting_as.is_empty() || acting_as.strip_prefix("a=") == Some(name);
        let header = &text[..text.len() - bare.len()];
        (acts_as_itself && !nonce.is_empty()).then_some(Opening { user: unescape(name)?, header, bare, nonce })
    }

    /// Gives what the proof will be checked against, and the server's first message.
    pub fn challenge(&self, credential: &Credential, own_nonce: &str) -> (Challenge, String) {
        let nonce = format!("{}{own_nonce}", self.nonce);
        let message = format!("r={nonce},s={},i={}", BASE64_STANDARD.encode(&credential.salt), credential.iterations);
        (Challenge { header: self.header.into(), nonce, conversation: format!("{},{message}", self.bare) }, message)
    }
}

impl Challenge {
    /// The server's last message, if the client's is right.
    pub fn verify(&self, credential: &Credential, message: &[u8]) -> Option<String> {
        let (signed, proof) = str::from_utf8(message).ok()?.rsplit_once(",p=")?;
        let mut attributes = signed.split(',');
        let header = BASE64_STANDARD.decode(attributes.next()?.strip_prefix("c=")?).ok()?;
        // Before 2.6.1, librdkafka puts its own nonce in front once more.
        if header != self.header.as_bytes() || !attributes.next()?.strip_prefix("r=")?.ends_with(&self.nonce) {
            return None;
        }
        let conversation = format!("{},{signed}", self.conversation);
        let signature = credential.countersign(conversation.as_bytes(), &BASE64_STANDARD.decode(proof).ok()?)?;
        Some(format!("v={}", BASE64_STANDARD.encode(signature)))
    }
}

pub fn unescape(name: &str) -> Option<String> {
    let is_valid = name.split('=').skip(1).all(|rest| rest.starts_with("2C") || rest.starts_with("3D"));
    (is_valid && !name.is_empty()).then(|| name.replace("=2C", ",").replace("=3D", "="))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::services::login::Hash;

    /// The example of RFC 7677.
    #[test]
    fn the_published_conversation_succeeds_and_no_altered_one_does() {
        let salt = BASE64_STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap();
        let stored = Credential::from_password(Hash::Sha256, 4096, salt, b"pencil").encode();
        let credential = Credential::decode(Hash::Sha256, &stored).unwrap();
        let opening = Opening::parse(b"n,,n=user,r=rOprNGfwEbeRWgbNEkqO").unwrap();
        let (challenge, sent) = opening.challenge(&credential, "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
        let nonce = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        assert_eq!(sent, format!("{nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"));

        let last = format!("c=biws,{nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=").into_bytes();
        assert_eq!(challenge.verify(&credential, &last).unwrap(), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        for place in 0..last.len() {
            let mut altered = last.clone();
            altered[place] ^= 1;
            assert_eq!(challenge.verify(&credential, &altered), None, "byte {place}");
            assert_eq!(challenge.verify(&credential, &last[..place]), None, "{place} bytes");
        }
        assert_eq!(opening.challenge(&credential, "another").0.verify(&credential, &last), None, "a replay");
    }

    #[test]
    fn an_opening_names_one_user() {
        for (message, user) in [
            ("n,,n=a=2Cb=3D2C,r=x,tokenauth=false", Some("a,b=2C")),
            ("y,a=ann,n=ann,r=x", Some("ann")),
            ("n,a=root,n=ann,r=x", None),
            ("p=tls-unique,,n=ann,r=x", None),
            ("n,,m=more,n=ann,r=x", None),
            ("n,,n=a=b,r=x", None),
            ("n,,n=,r=x", None),
            ("n,,n=ann,r=", None),
            (&format!("n,,n=ann,r={}", "x".repeat(SCRAM_OPENING_BYTES)), None),
            ("", None),
        ] {
            assert_eq!(Opening::parse(message.as_bytes()).map(|opening| opening.user).as_deref(), user, "{message}");
        }
    }
}
