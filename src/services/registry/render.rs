//! Turns keys and values into JSON, by the schemas that they name.

use bytes::Bytes;

use super::{Error, Registry, SchemaKey};
use crate::pure::ids::SchemaId;
use crate::pure::limits::{RENDERED_BYTES, RENDERED_PAYLOAD_BYTES, SCHEMA_STEPS};
use crate::pure::schema::{Effort, Invalid};

pub struct Rendered {
    pub id: SchemaId,
    pub json: Result<String, Invalid>,
}

impl Registry {
    /// Returns one item for each payload, or an empty list if the worker failed. An item is `None` if its schema has
    /// been deleted meanwhile.
    pub async fn render(&self, payloads: Vec<(SchemaKey, Bytes)>) -> Vec<Option<Rendered>> {
        let parser = self.parser.clone();
        let work = move |effort: &mut Effort| {
            let mut room = RENDERED_BYTES;
            let mut render = |(key, payload): &(SchemaKey, Bytes)| {
                let parsed = if effort.is_spent() { None } else { Some(parser.stored(key, effort)) };
                let json = match parsed {
                    None => Err(Invalid::new("decoding so many records takes too long; ask for fewer")),
                    Some(Err(Error::NoSchema)) => return None,
                    Some(Err(error)) => Err(Invalid::new(error)),
                    Some(Ok(_)) if payload.len() > RENDERED_PAYLOAD_BYTES => Err(Invalid::new(format!(
                        "it is larger than the {RENDERED_PAYLOAD_BYTES} bytes that are decoded"
                    ))),
                    // One payload gets at most a quarter of the room, so that other records can be shown too.
                    Some(Ok((schema, _))) => schema.render(payload, room.min(RENDERED_BYTES / 4), effort),
                };
                room = room.saturating_sub(json.as_ref().map_or_else(|reason| reason.to_string().len(), String::len));
                Some(Rendered { id: key.id, json })
            };
            payloads.iter().map(&mut render).collect()
        };
        self.schema_workers.run(SCHEMA_STEPS, work).await.unwrap_or_default()
    }
}
