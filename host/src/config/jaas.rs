//! Reads `sasl.jaas.config`, in which Java's Kafka client takes its login.

use std::str::Chars;

/// The login modules that weir stands in for.
#[derive(Clone, Copy, PartialEq)]
pub enum Module {
    /// PLAIN or SCRAM.
    Password,
    OAuthBearer,
    MskIam,
}

const MODULES: [(&str, Module); 4] = [
    ("PlainLoginModule", Module::Password),
    ("ScramLoginModule", Module::Password),
    ("OAuthBearerLoginModule", Module::OAuthBearer),
    ("IAMLoginModule", Module::MskIam),
];

/// Gives nothing for any other login module.
pub fn module(jaas: &str) -> Option<Module> {
    let class = jaas.split_whitespace().next()?;
    MODULES.iter().find(|(name, _)| class.ends_with(name)).map(|(_, module)| *module)
}

/// The value of the first option with this name.
pub fn option(jaas: &str, name: &str) -> Option<String> {
    options(jaas).find(|(found, _)| found == name).map(|(_, value)| value)
}

/// The name and the value of each `name="value"` in a JAAS string. Either kind of quote will do, or none.
pub fn options(jaas: &str) -> impl Iterator<Item = (String, String)> {
    let mut rest = jaas;
    std::iter::from_fn(move || {
        let (before, after) = rest.split_once('=')?;
        let mut characters = after.trim_start().chars();
        let value = match characters.next()? {
            quote @ ('"' | '\'') => quoted_value(quote, &mut characters)?,
            first => bare_value(first, &mut characters),
        };
        rest = characters.as_str();
        Some((before.split_whitespace().last().unwrap_or_default().to_owned(), value))
    })
}

/// Reads past the closing quote. Gives nothing if there is none.
fn quoted_value(quote: char, characters: &mut Chars) -> Option<String> {
    let mut value = String::new();
    loop {
        match characters.next()? {
            '\\' => value.push(characters.next()?),
            character if character == quote => return Some(value),
            character => value.push(character),
        }
    }
}

fn bare_value(first: char, characters: &mut Chars) -> String {
    let rest = characters.take_while(|&character| character != ';' && !character.is_whitespace());
    std::iter::once(first).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_quoted_jaas_password_is_read_back() {
        let random = &mut fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let password: String = (0..random.usize(..12))
                .map(|_| random.choice(['=', '"', '\\', ';', ' ', '\'', 'é']).unwrap())
                .collect();
            let quoted = password.replace('\\', "\\\\").replace('"', "\\\"");
            let jaas = format!("M required username=\"password=no\" password = \"{quoted}\";");
            assert_eq!(option(&jaas, "password"), Some(password));
        }
    }
}
