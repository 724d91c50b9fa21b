//! What an application, a part, a version, a command and a field may be called.

use crate::config::is_name;
use crate::document::{Node, Result};
use crate::message::FieldPath;

/// The converter's name as an application.
pub const CONVERTER: &str = "traces";
/// The name of the part that keeps the totals of an application's declared metrics.
pub const METRICS_PART: &str = "_metrics";
/// The names of weir's own loggers start with this, as those of an application start with its name.
const HOST_LOGGER_ROOT: &str = "net";

const MAX_LABEL_LENGTH: usize = 128;

/// Whether a manifest may give an application this name.
pub fn is_application_name(name: &str) -> bool {
    is_name(name) && name != CONVERTER && name != HOST_LOGGER_ROOT
}

pub fn application_name(node: &Node) -> Result<String> {
    let name = name(node)?;
    match name.as_str() {
        CONVERTER => Err(node.invalid("the name `traces` belongs to the converter; choose another")),
        HOST_LOGGER_ROOT => Err(node.invalid("the name `net` belongs to weir's own loggers; choose another")),
        _ => Ok(name),
    }
}

/// Reads a name that becomes part of a topic's name.
pub fn name(node: &Node) -> Result<String> {
    node.checked_string("a name of 1 to 64 letters, digits, dashes and underscores", is_name)
}

/// Whether the text can be the value of a metric's label, as a version and a command's name must.
pub fn is_label(text: &str) -> bool {
    (1..=MAX_LABEL_LENGTH).contains(&text.len()) && !text.contains(char::is_control)
}

pub fn field_path(node: &Node) -> Result<FieldPath> {
    FieldPath::parse(node.text()?).map_err(|error| node.invalid(error))
}
