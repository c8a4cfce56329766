//! Target IDs: a processor, with each of its features on, off or left open.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::{Feature, Processor};
use crate::TargetError;

/// A target ID such as `gfx90a:sramecc+:xnack-`. IDs sort as their canonical strings, as in clang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetId {
    /// The processor.
    pub processor: &'static Processor,
    /// On, off, or `None` for "any".
    pub sramecc: Option<bool>,
    /// On, off, or `None` for "any".
    pub xnack: Option<bool>,
}

impl TargetId {
    /// The processor with every feature left open.
    pub fn any(processor: &'static Processor) -> Self {
        Self { processor, sramecc: None, xnack: None }
    }

    /// How this ID sets a feature.
    pub fn get(self, feature: Feature) -> Option<bool> {
        match feature {
            Feature::SramEcc => self.sramecc,
            Feature::Xnack => self.xnack,
        }
    }

    /// This ID with one feature set differently.
    #[must_use]
    pub fn with(self, feature: Feature, setting: Option<bool>) -> Self {
        match feature {
            Feature::SramEcc => Self { sramecc: setting, ..self },
            Feature::Xnack => Self { xnack: setting, ..self },
        }
    }

    /// The features that this ID names, with `'+'` or `'-'`, in canonical order.
    pub fn settings(self) -> impl Iterator<Item = (Feature, char)> {
        let sign = |on: bool| if on { '+' } else { '-' };
        Feature::ALL.into_iter().filter_map(move |feature| Some((feature, sign(self.get(feature)?))))
    }

    /// Whether `other` is this processor, with each feature that this ID names set the same way.
    pub fn covers(self, other: Self) -> bool {
        self.processor == other.processor
            && self.settings().all(|(feature, _)| self.get(feature) == other.get(feature))
    }

    pub(crate) fn parse(
        text: &str,
        find: fn(&str) -> Option<&'static Processor>,
    ) -> Result<Self, TargetError> {
        let (name, rest) = text.split_at(text.find([':', '+']).unwrap_or(text.len()));
        let id = Self::any(find(name).ok_or_else(|| TargetError::unknown(name))?);
        match rest.split_at_checked(1) {
            Some((":", features)) => id.with_signed_features(features, text),
            Some((_, features)) => id.with_listed_features(features, text),
            None => Ok(id),
        }
    }

    fn naming(self, feature: Feature, on: bool, text: &str) -> Result<Self, TargetError> {
        let id = text.to_owned();
        if !self.processor.features.contains(&feature) {
            Err(TargetError::MissingFeature { id, processor: self.processor.name, feature })
        } else if self.get(feature).is_some() {
            Err(TargetError::RepeatedFeature { id, feature })
        } else {
            Ok(self.with(feature, Some(on)))
        }
    }

    /// Reads `sramecc+:xnack-`.
    fn with_signed_features(self, features: &str, text: &str) -> Result<Self, TargetError> {
        features.split(':').try_fold(self, |id, item| {
            let setting =
                Feature::ALL.into_iter().find_map(|feature| match item.strip_prefix(feature.name())? {
                    "+" => Some((feature, true)),
                    "-" => Some((feature, false)),
                    _ => None,
                });
            let (feature, on) = setting.ok_or_else(|| unknown_feature(text, item))?;
            id.naming(feature, on, text)
        })
    }

    /// Reads the original spelling, `xnack+sram-ecc`, whose order is fixed.
    fn with_listed_features(self, features: &str, text: &str) -> Result<Self, TargetError> {
        let id = features.split('+').try_fold(self, |id, item| match item {
            "xnack" => id.naming(Feature::Xnack, true, text),
            "sram-ecc" => id.naming(Feature::SramEcc, true, text),
            _ => Err(unknown_feature(text, item)),
        })?;
        if features == "sram-ecc+xnack" {
            let original = format!("{}+xnack+sram-ecc", id.processor.name);
            return Err(TargetError::FeatureOrder {
                id: text.to_owned(),
                original,
                canonical: id.to_string(),
            });
        }
        Ok(id)
    }
}

fn unknown_feature(id: &str, feature: &str) -> TargetError {
    TargetError::UnknownFeature { id: id.to_owned(), feature: feature.to_owned() }
}

impl FromStr for TargetId {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        Self::parse(text, Processor::named)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features: String = self.settings().map(|(feature, sign)| format!(":{feature}{sign}")).collect();
        f.pad(&format!("{}{features}", self.processor.name))
    }
}

impl Ord for TargetId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_string().cmp(&other.to_string())
    }
}

impl PartialOrd for TargetId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Checks that IDs can share a fat binary: for each processor, a feature is named in all or none.
pub fn check_compatible(ids: &[TargetId]) -> Result<(), TargetError> {
    for named in ids {
        for unnamed in ids.iter().filter(|id| id.processor == named.processor) {
            let differs = |&feature: &Feature| named.get(feature).is_some() && unnamed.get(feature).is_none();
            if let Some(feature) = Feature::ALL.into_iter().find(differs) {
                let valid: Vec<String> = spelled_out(ids).iter().map(TargetId::to_string).collect();
                let (named, unnamed) = (named.to_string(), unnamed.to_string());
                return Err(TargetError::Ambiguous { named, unnamed, feature, valid: valid.join(",") });
            }
        }
    }
    Ok(())
}

/// A compatible set that runs on the same GPUs: a feature left open where another ID names it is
/// replaced by both of its settings.
fn spelled_out(ids: &[TargetId]) -> BTreeSet<TargetId> {
    Feature::ALL.into_iter().fold(ids.iter().copied().collect(), |set: BTreeSet<TargetId>, feature| {
        let settings = |id: TargetId| {
            let named =
                ids.iter().any(|other| other.processor == id.processor && other.get(feature).is_some());
            match id.get(feature) {
                None if named => vec![id.with(feature, Some(true)), id.with(feature, Some(false))],
                _ => vec![id],
            }
        };
        set.into_iter().flat_map(settings).collect()
    })
}
