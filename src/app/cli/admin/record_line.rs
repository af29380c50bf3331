//! A line of `virga produce --from-json`: a record as `virga consume --json` prints it, or only its `value`.

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;

use crate::pure::ids::Timestamp;
use crate::runtime::mistakes::{JsonMistake, read_json};
use crate::server::http::api_types::{NewHeader, NewRecord, Spelling};

#[derive(Deserialize)]
struct Line {
    partition: Option<i32>,
    timestamp: Option<Timestamp>,
    key: Option<Data>,
    /// It may be null, but not missing: any other JSON would then pass for a tombstone.
    #[serde(deserialize_with = "Option::deserialize")]
    value: Option<Data>,
    headers: Option<Vec<Header>>,
    omitted_headers: Option<usize>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: Option<Data>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a key or value is neither a string nor an object with \"text\" or \"base64\"")]
enum Data {
    Plain(String),
    Read {
        text: Option<String>,
        base64: Option<String>,
        #[serde(default)]
        clipped: bool,
    },
}

pub fn parse(line: &[u8]) -> anyhow::Result<NewRecord<Spelling>> {
    let line: Line = read_json(line, &"it").map_err(|mistake| match mistake {
        JsonMistake::WrongForm(_) => anyhow!("it is not an object as `virga consume --json` prints them: {mistake}"),
        JsonMistake::NotJson(_) => mistake.into(),
    })?;
    ensure!(line.omitted_headers.is_none(), "some of the record's headers were cut off");
    let header = |Header { name, value }| anyhow::Ok(NewHeader { name, value: value.map(spelling).transpose()? });
    Ok(NewRecord {
        partition: line.partition,
        timestamp: line.timestamp,
        key: line.key.map(spelling).transpose()?,
        value: line.value.map(spelling).transpose()?,
        headers: line.headers.into_iter().flatten().map(header).collect::<Result<_, _>>()?,
    })
}

fn spelling(data: Data) -> anyhow::Result<Spelling> {
    match data {
        Data::Plain(text) => Ok(Spelling::Text(text)),
        Data::Read { text, base64, clipped } => {
            ensure!(!clipped, "a part of the record was cut off");
            let spelling = text.map(Spelling::Text).or(base64.map(Spelling::Base64));
            spelling.context("a key or value has neither \"text\" nor \"base64\"")
        }
    }
}
