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
        ("jdbc:postgresql://host/db?user=me&password=hush&ssl=true", "take jdbc: off"),
        ("postgresql://me:hush@ep-a.aws.neon.tech/db?sslmode=require&channel_binding=require", "sslmode=verify-full"),
        ("postgres://host/db?channel_binding=hush", "no channel binding"),
        ("postgres://host/db?gssencmode=require", "no GSSAPI"),
        ("postgres://host/db?require_auth=scram-sha-256", "cannot use require_auth"),
        ("postgres://host/db?sslcrl=/hush", "no revocation lists"),
        ("postgres://host/db?sslpassword=hush", "decrypt the key"),
        ("postgres://host/db?ssl_min_protocol_version=TLSv1.3", "set it on the server"),
        ("postgres://host/db?passfile=/hush", "--metadata-password-file"),
        ("postgres://host/db?schema=public", "--metadata-schema"),
        ("postgres:///db?cloudSqlInstance=a:b:c", "Cloud SQL Auth Proxy"),
        ("postgres://one,two/db?hostaddr=127.0.0.1", "several hosts"),
        ("postgres:///db?host=one,two", "several hosts"),
        ("postgres://one,two/db?port=1", "several hosts"),
    ] {
        let line = format!("{:#}", parse(url).expect_err(url));
        assert!(line.contains(explanation) && !line.contains("hush") && !line.contains('\n'), "{url}: {line}");
    }
}

#[test]
fn the_urls_that_providers_hand_out_are_read() {
    for (url, user, mode) in [
        ("postgresql://me:x@ep-a.aws.neon.tech/db?sslmode=require&options=endpoint%3Dep-a", "me", "Require"),
        ("postgresql://me:x@ep-a.aws.neon.tech/db?sslmode=verify-full&channel_binding=prefer", "me", "VerifyFull"),
        (
            "postgres://postgres.ref:x@a.pooler.supabase.com:5432/db?sslmode=require&supa=base-pooler.x",
            "postgres.ref",
            "Require",
        ),
        (
            "postgres://me:x@a.pooler.supabase.com:6543/db?pgbouncer=true&connection_limit=1&sslmode=require",
            "me",
            "Require",
        ),
        (
            "postgres://me:x@a.b.eu-west-1.rds.amazonaws.com/db?sslmode=verify-full&sslrootcert=/dev/null",
            "me",
            "VerifyFull",
        ),
        ("postgres://me:x@/db?host=/cloudsql/project:region:instance&sslmode=disable", "me", "Disable"),
        (
            "postgres://me:x@name/db?hostaddr=127.0.0.1&sslmode=verify-ca&keepalives=1&keepalives_idle=30",
            "me",
            "VerifyCa",
        ),
        ("postgresql://a.postgres.database.azure.com:5432/db?user=me@a&password=x&ssl=true", "me@a", "Require"),
        ("postgres://me%40a:x@a.postgres.database.azure.com/db?sslmode=verify-full&ssl=true", "me@a", "VerifyFull"),
    ] {
        let host = parse(url).expect(url).remove(0);
        let found = (host.get_username(), host.get_database(), format!("{:?}", host.get_ssl_mode()));
        assert_eq!(found, (user, Some("db"), mode.into()), "{url}");
    }
}
