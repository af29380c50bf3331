use super::*;

const CLEAN: &str = r#"bootstrap.servers=a.example:9092,[::1]:9093
security.protocol=SASL_PLAINTEXT
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="ann" password="sé=c;r t";
"#;

fn read(bytes: impl AsRef<[u8]>) -> anyhow::Result<Source> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Source::read("old", file.path())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = Vec::from_iter(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes));
    let librdkafka = "metadata.broker.list=a.example:9092,[::1]:9093\nsecurity.protocol=sasl_plaintext\n\
                      sasl.mechanisms=SCRAM-SHA-512\nsasl.username=ann\nsasl.password=sé=c;r t";
    let variants = [
        CLEAN.into(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \t\n\n  "),
        CLEAN.trim_end().trim_end_matches(';').into(),
        CLEAN.trim_end().to_owned() + "\\",
        CLEAN.replace("servers=", "servers : ").replace("protocol=", "protocol ").replace(",[", " , ["),
        CLEAN.replace("a.example", "SASL_PLAINTEXT://a.example").replace(":9092", r"\:9092"),
        CLEAN.replace(" username", " \\\r\n    username").replace(" password=", " \\\n\tpassword = "),
        CLEAN.replace("\"ann\"", "ann").replace('"', "'"),
        CLEAN.replace('é', r"\u00e9"),
        format!("# From C:\\users\\ann\n! old\nsasl.mechanism=PLAIN\n{CLEAN}"),
        librdkafka.into(),
    ];
    for bytes in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        let shown = String::from_utf8_lossy(&bytes);
        let source = read(&bytes).unwrap_or_else(|error| panic!("{error}: {shown}"));
        let Login { mechanism, user, password } = source.login.unwrap();
        assert_eq!(source.bootstrap, ["a.example:9092", "[::1]:9093"], "{shown}");
        assert_eq!([mechanism.name(), &user, &password], ["SCRAM-SHA-512", "ann", "sé=c;r t"], "{shown}");
        assert_eq!(source.unused, [""; 0], "{shown}");
    }
}

#[test]
fn a_password_keeps_its_quotes_and_backslashes() {
    let source = read(CLEAN.replace("sé=c;r t", r#"a\\"b\\\\c'"#)).unwrap();
    assert_eq!(source.login.unwrap().password, r#"a"b\c'"#);
}

#[test]
fn what_cannot_be_used_is_named_without_a_secret() {
    let jks = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&jks, [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2]).unwrap();
    let with_tls = |more: &str| CLEAN.replace("SASL_PLAINTEXT", "SASL_SSL") + more;
    for (text, cause) in [
        (String::new(), "bootstrap.servers is missing"),
        (CLEAN.replace("9093", "9093 # the old cluster"), "no comment"),
        (CLEAN.replace(":9092", ""), "HOST:PORT"),
        (CLEAN.replace("SASL_PLAINTEXT", "TLS"), "security.protocol must be"),
        (CLEAN.replace("SCRAM-SHA-512", "AWS_MSK_IAM"), "SCRAM-SHA-512, not AWS_MSK_IAM"),
        (CLEAN.replace("SCRAM-SHA-512", "sé"), "sasl.mechanism must be PLAIN"),
        (CLEAN.replace("SCRAM-SHA-512", ""), "and it is missing"),
        (CLEAN.replace(" password", "\n password"), r"end each line but its last with \"),
        (CLEAN.replace("\"sé=c;r t\"", "“sé=c;r t”"), "curly quotes"),
        (CLEAN.replace("\";", "\" tokenauth=true;"), "delegation tokens"),
        (CLEAN.replace("sé", r"sé\user"), "line 4"),
        (format!("{CLEAN}config.providers=file"), "config.providers"),
        (format!("{CLEAN}schema.registry.url=http://127.0.0.1:1\nbasic.auth.user.info=sé"), "USER:PASSWORD"),
        (with_tls("ssl.truststore.location=/no/sé"), "cannot read the file of ssl.truststore.location"),
        (with_tls(&format!("ssl.truststore.location={}", jks.path().display())), "keytool"),
        (with_tls("ssl.truststore.certificates=sé"), "neither PEM nor PKCS#12"),
    ] {
        let error = read(&text).err().unwrap_or_else(|| panic!("accepted: {text}")).to_string();
        assert!(error.contains(cause) && !error.contains("sé"), "{error}");
    }
    let source = read(format!("{CLEAN}acks=all\nssl.ca.location=x\nswordfish\nMIIEvQ==\n")).unwrap();
    assert_eq!(source.unused, ["line 8", "acks", "ssl.ca.location", "line 7"]);
}
