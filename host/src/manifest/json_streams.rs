//! The fields, stages and operators that JSON Streams has and weir does not, each with what takes its place.

use crate::document::{Fields, Node, Result, suggestion};

const LOOKUP_ADVICE: &str = "read a topic with a `table` part, and join with that or call `lookup` in `$jq`";

/// As [`Fields::strict`], with better advice for a field of JSON Streams.
pub fn strict_fields<'n>(node: &'n Node, known: &[&str]) -> Result<Fields<'n>> {
    let is_of_mongodb = |name: &str| name.ends_with("Collection") || name.ends_with("Collections");
    if let Some((name, value)) = node.entries()?.iter().find(|(name, _)| is_of_mongodb(name)) {
        return Err(value.invalid(format_args!(
            "`{name}` is a JSON Streams field that weir does not have; \
             weir has no MongoDB, so use a topic, and Kafka Connect to link it to the collection"
        )));
    }
    Fields::strict(node, known)
}

/// Says why there is no stage with this name.
pub fn refusal_of_stage<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> String {
    let (needs, advice) = match name {
        "$lookup" => ("MongoDB", LOOKUP_ADVICE),
        "$merge" | "$out" | "$delete" => {
            ("MongoDB", "write to a `toTopic`, and read that with Kafka Connect or with a `table` part")
        }
        "$http" | "$signJwt" => {
            ("HTTP", "write to a request topic and read a reply topic, with a service between them")
        }
        "$s3Attachments" | "$s3Csv" | "$s3Out" | "$s3Transfer" => ("S3", "use Kafka Connect between S3 and a topic"),
        "$lag" | "$probe" => ("more than its messages", "use weir's metrics, or a `window` part that counts"),
        _ => {
            let near = suggestion(name, known).map(|near| format!("{near} If")).unwrap_or("; if".into());
            return format!(
                "weir has no stage `{name}`{near} it comes from a plugin, write a `component` in its place"
            );
        }
    };
    format!("the stage `{name}` needs {needs}, which a pipeline in weir cannot reach; {advice}")
}

/// Refuses an operator that needs MongoDB. `argument` says where it is.
pub fn check_operator(name: &str, argument: &Node) -> Result<()> {
    if matches!(name, "$jes-find" | "$jes-findOne") {
        let problem = format_args!("the operator `{name}` needs MongoDB, which a pipeline in weir cannot reach");
        return Err(argument.invalid(format_args!("{problem}; {LOOKUP_ADVICE}")));
    }
    Ok(())
}
