//! A certificate's subject, spelled as Kafka spells it: RFC 2253, in the way of Java's `X500Principal`.

use x509_parser::asn1_rs::ToDer;
use x509_parser::x509::AttributeTypeAndValue;

const KEYWORDS: &[(&str, &str)] = &[
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

pub fn of(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let mut names = Vec::new();
    for name in certificate.subject().iter() {
        names.insert(0, name.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+"));
    }
    Some(names.join(","))
}

fn attribute(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let number = attribute.attr_type().to_id_string();
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == number).map(|(_, keyword)| *keyword);
    if let (Some(keyword), Ok(text)) = (keyword, attribute.as_str()) {
        return Some(format!("{keyword}={}", escape(text)));
    }
    let hex = String::from_iter(attribute.attr_value().to_der_vec().ok()?.iter().map(|byte| format!("{byte:02x}")));
    Some(format!("{}=#{hex}", keyword.unwrap_or(&number)))
}

/// Escapes as RFC 2253 says. Otherwise a common name such as `ann,OU=Admins` would read as two attributes.
fn escape(text: &str) -> String {
    const BLANKS: [char; 2] = [' ', '\r'];
    let inner = text.len() - text.trim_start_matches(BLANKS).len()..text.trim_end_matches(BLANKS).len();
    let escaped = text.char_indices().map(|(place, char)| match char {
        '\0' => r"\00".into(),
        _ if r#",=+<>#;"\"#.contains(char) || !inner.contains(&place) => format!(r"\{char}"),
        _ => char.to_string(),
    });
    escaped.collect()
}
