//! Reads `sasl.jaas.config`, in which Java's Kafka client takes its login.

use std::str::Chars;

/// The credentials of a login with PLAIN or SCRAM.
pub struct Login {
    pub username: String,
    pub password: String,
}

/// Gives nothing for any other login module, or if the username or the password is missing.
pub fn login(jaas: &str) -> Option<Login> {
    let module = jaas.split_whitespace().next()?;
    if !module.ends_with("PlainLoginModule") && !module.ends_with("ScramLoginModule") {
        return None;
    }
    Some(Login { username: option(jaas, "username")?, password: option(jaas, "password")? })
}

/// The value of `name="value"` in a JAAS string. Either kind of quote will do, or none.
pub fn option(jaas: &str, name: &str) -> Option<String> {
    let mut rest = jaas;
    loop {
        let (before, after) = rest.split_once('=')?;
        // Every value is read, since one in quotes may have a `=` that begins no option.
        let mut characters = after.trim_start().chars();
        let value = match characters.next()? {
            quote @ ('"' | '\'') => quoted_value(quote, &mut characters)?,
            first => bare_value(first, &mut characters),
        };
        if before.split_whitespace().last() == Some(name) {
            return Some(value);
        }
        rest = characters.as_str();
    }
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
