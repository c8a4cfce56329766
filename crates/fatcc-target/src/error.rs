//! What can be wrong with a target, and the nearest thing that would be right.

use crate::amd::{Feature, PROCESSORS};
use crate::nvidia::ARCHITECTURES;

/// A target, or a set of them, that cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum TargetError {
    #[error("unknown GPU target '{name}'; {}", hint(suggestion.as_deref()))]
    Unknown { name: String, suggestion: Option<String> },
    #[error("'{feature}' in '{id}' is not a feature; write ':sramecc' or ':xnack', followed by '+' or '-'")]
    UnknownFeature { id: String, feature: String },
    #[error("{processor} has no {feature} feature; leave it out of '{id}'")]
    MissingFeature { id: String, processor: &'static str, feature: Feature },
    #[error("'{id}' names {feature} twice; name it once, or give one target for each setting")]
    RepeatedFeature { id: String, feature: Feature },
    #[error("the features of '{id}' are out of order; write '{original}', or '{canonical}'")]
    FeatureOrder { id: String, original: String, canonical: String },
    #[error(
        "'{named}' and '{unnamed}' cannot be built together: one names {feature} and the other does not, \
         so the runtime could load either; a valid set is {valid}"
    )]
    Ambiguous { named: String, unnamed: String, feature: Feature, valid: String },
}

fn hint(suggestion: Option<&str>) -> String {
    match suggestion {
        Some(name) => format!("did you mean '{name}'?"),
        None => "targets look like sm_90, compute_90 or gfx90a:xnack+, and 'fatcc doctor' lists them".into(),
    }
}

impl TargetError {
    pub(crate) fn unknown(name: &str) -> Self {
        let prefix = if name.starts_with("comp") { "compute_" } else { "sm_" };
        let nvidia = ARCHITECTURES.iter().map(|facts| format!("{prefix}{}", facts.sm.digits()));
        let amd = PROCESSORS.iter().map(|processor| processor.name.to_owned());
        let distance = |known: &str| {
            let shared = known.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
            (strsim::osa_distance(known, name), std::cmp::Reverse(shared))
        };
        let nearest = nvidia.chain(amd).filter(|_| name.len() < 32).min_by_key(|known| distance(known));
        Self::Unknown { name: name.to_owned(), suggestion: nearest.filter(|known| distance(known).0 <= 2) }
    }
}
