//! Classes of characters. In RE2/J's, `[`, `&&`, `--` and `~~` are plain text, and so is a `-` that makes no range.

use super::escape::{character, literal};
use super::{Mistake, eat, next};

const POSIX: &str = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
const CATEGORIES: &str = "Any C Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps \
    S Sc Sk Sm So Z Zl Zp Zs";
/// Any other name of four letters is a script's code, such as `Latn`, which only the `regex` crate knows.
const SHORT_SCRIPTS: &str = "Ahom Cham Lisu Miao Modi Newa Thai";

/// Takes a class off the front, if one is there.
pub fn take(rest: &mut &str) -> Result<Option<String>, Mistake> {
    if eat(rest, "[") { bracketed(rest).map(Some) } else { escaped(rest) }
}

fn bracketed(rest: &mut &str) -> Result<String, Mistake> {
    let negation = if eat(rest, "^") { "^" } else { "" };
    let mut items = String::new();
    // A `]` that comes first stands for itself.
    while items.is_empty() || !eat(rest, "]") {
        if let Some(class) = posix(rest)? {
            items += &class;
        } else if let Some(class) = escaped(rest)? {
            items += &class;
        } else {
            items += &range(rest)?;
        }
    }
    Ok(format!("[{negation}{items}]"))
}

fn range(rest: &mut &str) -> Result<String, Mistake> {
    let first = character(rest)?;
    if rest.starts_with("-]") || !eat(rest, "-") {
        return Ok(literal(first));
    }
    match character(rest)? {
        last if last < first => Err("a range of characters runs backwards"),
        last => Ok(format!("{}-{}", literal(first), literal(last))),
    }
}

/// Such as `[:alpha:]` or `[:^alpha:]`.
fn posix(rest: &mut &str) -> Result<Option<String>, Mistake> {
    let Some(end) = rest.starts_with("[:").then(|| rest.find(":]")).flatten() else { return Ok(None) };
    let (class, after) = rest.split_at(end + ":]".len());
    let name = class.get("[:".len()..end).unwrap_or_default();
    if !is_among(POSIX, name.strip_prefix('^').unwrap_or(name)) {
        return Err("it names a class that does not exist");
    }
    *rest = after;
    Ok(Some(class.to_owned()))
}

/// Such as `\w`, which is ASCII only, or `\p{Greek}`.
fn escaped(rest: &mut &str) -> Result<Option<String>, Mistake> {
    let perl = [
        (r"\d", "[0-9]"),
        (r"\D", "[^0-9]"),
        (r"\s", r"[\t\n\f\r ]"),
        (r"\S", r"[^\t\n\f\r ]"),
        (r"\w", "[0-9A-Za-z_]"),
        (r"\W", "[^0-9A-Za-z_]"),
    ];
    if let Some((_, class)) = perl.into_iter().find(|(escape, _)| eat(rest, escape)) {
        return Ok(Some(class.into()));
    }
    let Some(escape) = [r"\p", r"\P"].into_iter().find(|escape| eat(rest, escape)) else { return Ok(None) };
    unicode(rest, escape == r"\P").map(Some).ok_or("it names a class of Unicode that does not exist")
}

fn unicode(rest: &mut &str, is_negated: bool) -> Option<String> {
    let name = if eat(rest, "{") {
        let (name, after) = rest.split_once('}')?;
        *rest = after;
        name.to_owned()
    } else {
        next(rest)?.into()
    };
    let negation = if is_negated != name.starts_with('^') { "^" } else { "" };
    let class = match name.strip_prefix('^').unwrap_or(&name) {
        // The crate has no class for surrogates, which no text holds.
        "Cs" => "a&&b".to_owned(),
        category if is_among(CATEGORIES, category) => format!(r"\p{{{category}}}"),
        script if is_script(script) => format!(r"\p{{Script={script}}}"),
        _ => return None,
    };
    Some(format!("[{negation}{class}]"))
}

/// RE2/J takes a script only by its full name in its exact spelling, such as `Old_Italic`. The crate is more lenient,
/// so the form is checked here, and whether the script exists when the pattern is compiled.
fn is_script(name: &str) -> bool {
    let is_capitalized = |word: &str| {
        word.starts_with(|char: char| char.is_ascii_uppercase())
            && word.chars().skip(1).all(|it| it.is_ascii_lowercase())
    };
    let is_code = name.len() == 4 && !is_among(SHORT_SCRIPTS, name);
    name == "SignWriting" || (!is_code && name.split('_').all(is_capitalized))
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}
