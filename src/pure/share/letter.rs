//! A dead letter, with the headers that Kafka gives it.

use super::Cause;
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::record::{Draft, Field, Shown};

/// More than a batch's header and the lengths of a letter's fields take.
const FRAMING_BYTES: usize = 128;

pub struct Letter<'a> {
    pub group: &'a str,
    pub topic: &'a str,
    pub partition: i32,
    pub offset: Offset,
    pub deliveries: i16,
    pub cause: Cause,
}

impl Letter<'_> {
    pub fn draft(&self, timestamp: Timestamp) -> Draft {
        let message = match self.cause {
            Cause::Rejected => "Offset rejected by client.",
            Cause::DeliveryLimit => "Offset delivery count exceeded the threshold.",
        };
        let headers = [
            ("topic", self.topic.to_owned()),
            ("partition", self.partition.to_string()),
            ("offset", self.offset.to_string()),
            ("group", self.group.to_owned()),
            ("delivery.count", self.deliveries.to_string()),
            ("message", message.to_owned()),
        ];
        let headers = headers.map(|(name, value)| (format!("__dlq.errors.{name}"), Some(value.into_bytes())));
        Draft { timestamp, key: None, value: None, headers: headers.into() }
    }

    /// Puts the key and value of a record of `size` bytes into its letter, unless that would pass `max_bytes`. The
    /// letter still says where the record is.
    pub fn enclose(letter: &mut Draft, record: Shown, size: usize, max_bytes: usize) {
        let own = letter.headers.iter().map(|(name, value)| name.len() + value.as_ref().map_or(0, Vec::len));
        if size + own.sum::<usize>() + FRAMING_BYTES <= max_bytes {
            let bytes = |field: Field| field.start.to_vec();
            (letter.key, letter.value) = (record.key.map(bytes), record.value.map(bytes));
        }
    }
}
