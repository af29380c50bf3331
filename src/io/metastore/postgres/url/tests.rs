use super::parse;

#[test]
fn every_host_gets_the_same_user_and_database() {
    let hosts =
        parse("postgresql://me:a,b@c@one:5433,two:1,[::1]:7/my%20db?target_session_attrs=read-write\n").unwrap();
    let found: Vec<_> = hosts.iter().map(|host| (host.get_port(), host.get_username(), host.get_database())).collect();
    assert_eq!(found, [5433, 1, 7].map(|port| (port, "me", Some("my db"))));
    assert_eq!(hosts[1].get_host(), "two");
}

#[test]
fn a_socket_is_named_as_in_libpq() {
    for url in ["postgres://me:secret@/db?host=/run/a+b", "postgres://%2Frun%2Fa+b/db"] {
        assert_eq!(parse(url).unwrap()[0].get_socket().unwrap().to_str(), Some("/run/a+b"), "{url}");
    }
}

#[test]
fn naming_a_ca_turns_verification_on() {
    for (query, mode) in [
        ("sslmode=require", "Require"),
        ("sslmode=require&sslrootcert=/dev/null", "VerifyCa"),
        ("sslrootcert=/dev/null", "VerifyCa"),
        ("sslrootcert=/dev/null&sslmode=verify-full", "VerifyFull"),
        ("sslrootcert=/dev/null&sslmode=disable", "Disable"),
        ("sslrootcert=system", "VerifyFull"),
    ] {
        let hosts = parse(&format!("postgres://host/db?{query}")).unwrap();
        assert_eq!(format!("{:?}", hosts[0].get_ssl_mode()), mode, "{query}");
    }
}

#[test]
fn an_odd_url_is_explained_and_never_quoted() {
    const FORM: &str = "not a PostgreSQL URL";
    for (url, explanation) in [
        ("", FORM),
        ("postgres://", FORM),
        ("postgres:///db", FORM),
        ("mysql://me:hush@host/db", FORM),
        ("host=one password=hush", FORM),
        ("postgres://me:hush", FORM),
        ("postgres://me:hush@/db", FORM),
        ("postgres://me:hush@one,/db", FORM),
        ("postgres://me:hush@one,,two/db", FORM),
        ("postgres://me:hush@one:99999/db", FORM),
        ("postgres://me:12/hush@host/db", FORM),
        ("postgres://me:12#hush@host/db", FORM),
        ("postgres://me:%ffhush@host/db", FORM),
        ("postgres://me:12?hush@host/db", FORM),
        ("postgres://host/db?pasword=hush", "check the spelling"),
        ("postgres://host/db?sslmode=hush", "verify-full"),
        ("postgres://host/db?sslrootcert=/no/hush", "cannot read sslrootcert"),
        ("postgres://host/db?target_session_attrs=standby", "needs the primary"),
        ("postgres:///db?host=one,two", "several hosts"),
        ("postgres://one,two/db?port=1", "several hosts"),
    ] {
        let line = format!("{:#}", parse(url).expect_err(url));
        assert!(line.contains(explanation) && !line.contains("hush") && !line.contains('\n'), "{url}: {line}");
    }
}
