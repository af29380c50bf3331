//! Turns keys and values into JSON, by the schemas that they name.

use std::sync::Arc;

use bytes::Bytes;

use super::{Error, Registry, SchemaKey};
use crate::pure::ids::SchemaId;
use crate::pure::limits::{RENDERED_BYTES, RENDERED_PART_BYTES, RENDERED_PAYLOAD_BYTES, SCHEMA_STEPS};
use crate::pure::schema::{Effort, Invalid, Rendering, Schema};

pub struct Rendered {
    pub id: SchemaId,
    pub json: Result<String, Invalid>,
    /// The form for people, if that was asked for and there is `json`.
    pub display: Option<String>,
}

impl Registry {
    /// Returns one item for each payload, or an empty list if the worker failed. An item is `None` if its schema has
    /// been deleted meanwhile.
    pub async fn render(&self, payloads: Vec<(SchemaKey, Bytes)>, displays: bool) -> Vec<Option<Rendered>> {
        let parser = self.parser.clone();
        let work = move |effort: &mut Effort| {
            let mut room = RENDERED_BYTES;
            let mut render = |(key, payload): &(SchemaKey, Bytes)| {
                let parsed = if effort.is_spent() { None } else { Some(parser.stored(key, effort)) };
                let forms = match parsed {
                    None => Err(Invalid::new("decoding so many records takes too long; ask for fewer")),
                    Some(Err(Error::NoSchema)) => return None,
                    Some(Err(error)) => Err(Invalid::new(error)),
                    Some(Ok(_)) if payload.len() > RENDERED_PAYLOAD_BYTES => Err(Invalid::new(format!(
                        "it is larger than the {RENDERED_PAYLOAD_BYTES} bytes that are decoded"
                    ))),
                    Some(Ok((schema, _))) => {
                        both_forms(&schema, payload, displays, room.min(RENDERED_PART_BYTES), effort)
                    }
                };
                let (json, display) = match forms {
                    Ok((json, display)) => (Ok(json), display),
                    Err(reason) => (Err(reason), None),
                };
                room = room.saturating_sub(display.as_ref().map_or(0, String::len));
                room = room.saturating_sub(json.as_ref().map_or_else(|reason| reason.to_string().len(), String::len));
                Some(Rendered { id: key.id, json, display })
            };
            payloads.iter().map(&mut render).collect()
        };
        self.schema_workers.run(SCHEMA_STEPS, work).await.unwrap_or_default()
    }

    /// Runs one step of a search on a thread for searches. It may renew the effort for each payload that it decodes.
    pub async fn search<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Effort) -> T + Send + 'static,
    ) -> Result<T, Invalid> {
        self.search_workers.run(SCHEMA_STEPS, step).await
    }

    /// A stored schema, which is parsed if need be. That takes a large stack, so call it only within `search`.
    pub fn parsed(&self, key: &SchemaKey, effort: &mut Effort) -> Result<Arc<Schema>, Error> {
        Ok(self.parser.stored(key, effort)?.0)
    }
}

fn both_forms(
    schema: &Schema,
    payload: &[u8],
    displays: bool,
    room: usize,
    effort: &mut Effort,
) -> Result<(String, Option<String>), Invalid> {
    let json = schema.render(payload, room, effort)?;
    let mut display = Rendering::within(room);
    if displays {
        schema.display(payload, &mut display, effort)?;
    }
    Ok((json, displays.then(|| display.finish())))
}
