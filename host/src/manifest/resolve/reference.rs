//! The forms of a reference: `${NAME}`, `${NAME.field}` and `${before:NAME:after}`.

/// What stands between `${` and `}`.
#[derive(Debug, PartialEq)]
pub struct Reference<'t> {
    pub name: &'t str,
    /// The dotted path of a field in the parameter's value.
    pub field: Option<&'t str>,
    /// The texts around the value. With them, a parameter that has no value gives nothing.
    pub affixes: Option<(&'t str, &'t str)>,
}

impl<'t> Reference<'t> {
    /// A name may have dots and colons too, so the declared ones decide how the text is read.
    pub fn parse(text: &'t str, is_declared: impl Fn(&str) -> bool) -> Self {
        let path_of = |text: &'t str| match text.split_once('.') {
            Some((name, field)) if !is_declared(text) => (name, Some(field)),
            _ => (text, None),
        };
        let has_value = |text| is_declared(path_of(text).0);

        let (path, affixes) = match text.split_once(':').filter(|_| !is_declared(text)) {
            None => (text, None),
            Some((before, rest)) => match rest.split_once(':') {
                Some((path, after)) => (path, Some((before, after))),
                None if has_value(before) && !has_value(rest) => (before, Some(("", rest))),
                None => (rest, Some((before, ""))),
            },
        };
        let (name, field) = path_of(path);
        Self { name, field, affixes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_declared_names_decide_what_is_a_name_a_field_and_an_affix() {
        for (text, name, field, affixes) in [
            ("ENV", "ENV", None, None),
            ("P.a.b", "P", Some("a.b"), None),
            ("a.b", "a.b", None, None),
            ("-:ENV", "ENV", None, Some(("-", ""))),
            ("-:GONE", "GONE", None, Some(("-", ""))),
            ("ENV:.", "ENV", None, Some(("", "."))),
            (":ENV:-", "ENV", None, Some(("", "-"))),
            ("x:P.a:http://y", "P", Some("a"), Some(("x", "http://y"))),
        ] {
            let parsed = Reference::parse(text, |name| ["ENV", "P", "a.b"].contains(&name));
            assert_eq!(parsed, Reference { name, field, affixes });
        }
    }

    #[test]
    fn nothing_of_any_text_is_lost() {
        let mut random = fastrand::Rng::with_seed(1);
        let without_marks = |text: &str| text.replace([':', '.'], "");
        for _ in 0..5000 {
            let text: String = (0..random.u8(..7)).flat_map(|_| random.choice(["a", "é", ":", "."])).collect();
            let Reference { name, field, affixes } = Reference::parse(&text, |name| ["a", "a.é"].contains(&name));
            let (before, after) = affixes.unwrap_or_default();
            assert_eq!(without_marks(&[before, name, field.unwrap_or_default(), after].concat()), without_marks(&text));
        }
    }
}
