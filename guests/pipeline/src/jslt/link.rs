//! Finds what each call in a module means.

use super::functions::{self, BuiltIn};
use super::syntax::{Call, Module};
use super::tokens::Mistake;

/// A module whose calls are known.
pub struct LinkedModule {
    pub file: Option<String>,
    pub syntax: Module,
    /// One for each of its calls.
    pub callees: Vec<Callee>,
}

/// Modules and functions go by their indexes.
#[derive(Clone, Copy)]
pub enum Callee {
    BuiltIn(BuiltIn),
    /// It evaluates only the arguments that it needs.
    Fallback,
    Function {
        module: usize,
        index: usize,
    },
    /// A module's expression, on the argument.
    Module(usize),
}

/// The module comes right after the `earlier` ones, which are all that it can import.
pub fn link(syntax: Module, file: Option<&str>, earlier: &[LinkedModule]) -> Result<LinkedModule, Mistake> {
    let mut imported = Vec::new();
    for import in &syntax.imports {
        let index = import.path.parse().ok().filter(|&index: &usize| index < earlier.len());
        imported.push((&*import.name, index.ok_or_else(|| import.place.mistake("this import has no file"))?));
    }

    let linker = Linker { own: &syntax, imported, earlier };
    let callees = syntax.calls.iter().map(|call| linker.callee(call).map_err(|problem| call.place.mistake(problem)));
    Ok(LinkedModule { file: file.map(String::from), callees: callees.collect::<Result<_, _>>()?, syntax })
}

struct Linker<'a> {
    own: &'a Module,
    /// Each import's name, with its module.
    imported: Vec<(&'a str, usize)>,
    earlier: &'a [LinkedModule],
}

/// A callee, with the least and the most arguments that it takes.
type Found = (Callee, usize, usize);

impl Linker<'_> {
    fn callee(&self, call: &Call) -> Result<Callee, String> {
        let Call { name, argument_count, .. } = call;
        let (callee, least, most) = match &call.module {
            Some(module) => {
                let index = self.import(module).ok_or_else(|| format!("nothing is imported as `{module}`"))?;
                let function = function_in(&self.earlier[index].syntax, index, name);
                function.ok_or_else(|| format!("`{module}` has no function `{name}`"))?
            }
            None => self.find(name)?,
        };

        let wanted = match most {
            _ if (least..=most).contains(argument_count) => return Ok(callee),
            usize::MAX => format!("{least} or more"),
            _ if least == most => least.to_string(),
            _ => format!("{least} to {most}"),
        };
        Err(format!("`{name}` gets {argument_count} arguments, and takes {wanted}"))
    }

    /// The module's own functions hide the built-in ones.
    fn find(&self, name: &str) -> Result<Found, String> {
        if let Some(function) = function_in(self.own, self.earlier.len(), name) {
            return Ok(function);
        }
        if let Some(module) = self.import(name).filter(|&module| self.earlier[module].syntax.body.is_some()) {
            return Ok((Callee::Module(module), 1, 1));
        }
        match name {
            "fallback" => Ok((Callee::Fallback, 2, usize::MAX)),
            "hash-int" => Err("`hash-int` gives a hash of Java's, which weir lacks; use `sha256-hex`".into()),
            _ => match functions::find(name) {
                Some((least, most, function)) => Ok((Callee::BuiltIn(function), least, most)),
                None => Err(format!("there is no function `{name}`")),
            },
        }
    }

    fn import(&self, name: &str) -> Option<usize> {
        self.imported.iter().rfind(|(known, _)| *known == name).map(|&(_, module)| module)
    }
}

fn function_in(syntax: &Module, module: usize, name: &str) -> Option<Found> {
    let index = syntax.functions.iter().rposition(|function| *function.name == *name)?;
    let count = syntax.functions[index].parameters.len();
    Some((Callee::Function { module, index }, count, count))
}
