mod page;

use clap::CommandFactory;
use tempfile::NamedTempFile;

use super::*;
use crate::app::cli::Cli;

/// The flags that a file with this content adds to `line`, or the error without the file's name.
fn added(line: &str, content: impl AsRef<[u8]>) -> Result<String, String> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let words = format!("virga {line} --config {}", file.path().display());
    let flags = flags_from_file(Cli::command(), &Vec::from_iter(words.split(' ').map(OsString::from)));
    flags.map(|flags| flags.join(" ")).map_err(|error| error.to_string().replace(&format!("{:?}", file.path()), "FILE"))
}

#[test]
fn each_command_takes_its_own_keys_unless_the_command_line_decides_them() {
    let file = "metadata = 'postgres://db'\ncreate-bucket = true\ndata-dir = 'data'\nlog-level = 'warn'";
    for (line, flags) in [
        ("agent", "--metadata=postgres://db --create-bucket --log-level=warn"),
        ("dev", "--data-dir=data --log-level=warn"),
        ("restore", "--metadata=postgres://db --log-level=warn"),
        ("--log-level info dev", "--data-dir=data"),
        ("dev --ephemeral --log-level info", ""),
        ("verify --data-dir other", "--log-level=warn"),
        ("format --metadata postgres://other", "--log-level=warn"),
    ] {
        assert_eq!(added(line, file).as_deref(), Ok(flags), "{line}");
    }
}

#[test]
fn values_of_every_kind() {
    for (file, flags) in [
        ("", ""),
        ("default-partitions = 1_000", "--default-partitions=1000"),
        ("cache-size = 0\nmemory = '1.5 GiB'", "--cache-size=0 --memory=1.5 GiB"),
        ("backup = false\nauthorization = true", "--backup=false --authorization=true"),
        ("create-bucket = false", ""),
        ("create-bucket = 'yes'", "--create-bucket"),
        ("super-users = ['User:CN=a,O=b', 'User:c']", "--super-users=User:CN=a,O=b --super-users=User:c"),
        ("create-topic = 'a:2,b'\nlistener = []", "--create-topic=a:2,b"),
        ("first-user = '--help'", "--first-user=--help"),
    ] {
        assert_eq!(added("agent", file).as_deref(), Ok(flags), "{file}");
    }
}

#[test]
fn a_mistake_is_named_by_its_line_and_key() {
    for (line, problem) in [
        ("cache-sise = '1GiB'", r#"there is no setting "cache-sise"; did you mean "cache-size"?"#),
        ("VIRGA_CACHE_SIZE = '1GiB'", r#"there is no setting "VIRGA_CACHE_SIZE"; did you mean "cache-size"?"#),
        (r#""\u001b" = 1"#, r#"there is no setting "\u{1b}"; `virga agent --help` lists them"#),
        ("raise = true", "raise cannot be set in a file; give --raise on the command line"),
        ("config = 'other.toml'", "config cannot be set in a file; give --config on the command line"),
        ("[tls]\ncert = 'a'", r#""tls" is a section, and the file has none; write every key at the top level"#),
        ("memory = 512", "the value of memory is wrong: write it with a unit, such as 512MiB or 10GiB"),
        ("memory = ['1GiB']", "memory takes one value, not a list"),
        ("sse = 'aes'", "the value of sse is wrong: write one of s3, kms"),
        ("backup = 'maybe'", "the value of backup is wrong: write one of true, false"),
        ("data-dir = ''", "the value of data-dir is wrong: it is empty"),
        (
            "first-user = 1.10",
            "the value of first-user is wrong: write it as text in quotes, a whole number, true or false",
        ),
        ("zone = 'b'", r#"duplicate key; write each setting as key = "value""#),
    ] {
        assert_eq!(added("dev", format!("zone = 'a'\n\n{line}\n")), Err(format!("FILE, line 3: {problem}")));
    }
}

#[test]
fn no_error_repeats_a_secret() {
    let mut root = Cli::command();
    root.build();
    let url = "postgres://ann:hunter2@db/virga";
    let misplaced = settings(&root).filter_map(Arg::get_long).map(|key| format!("{key} = '{url}'"));
    let errors = Vec::from_iter(misplaced.filter_map(|file| added("agent", file).err()));
    assert!(errors.len() > 40, "{errors:#?}");
    let broken = [format!("metadata = {url}"), format!("metadata = \"{url}"), format!("metdata = '{url}'"), url.into()];
    for error in errors.into_iter().chain(broken.map(|file| added("agent", file).unwrap_err())) {
        assert!(error.starts_with("FILE, line 1: ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let plain = "first-user = \"zoë\"\n# A comment.\ncreate-topic = [\n  \"a\",\n]\n";
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf_16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [plain.as_bytes(), windows.as_bytes(), &utf_16] {
        assert_eq!(added("dev", saved).as_deref(), Ok("--first-user=zoë --create-topic=a"));
    }
    for unmarked in [b"first-user = 'zo\xeb'", &utf_16[2..]] {
        let refusal = "cannot read the settings file FILE: it is not text; save it as UTF-8";
        assert_eq!(added("dev", unmarked), Err(refusal.into()));
    }
}
