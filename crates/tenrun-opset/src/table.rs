//! Rules, indexed by domain and operator.

use std::collections::BTreeMap;

use crate::imports::canonical;
use crate::{Imports, ResolveError, Rule, Versions};

/// A set of rules. A look-up allocates only when it fails.
#[derive(Debug, Clone)]
pub struct Table<T> {
    /// Domain, then operator, then that operator's rules by ascending version. Valgrind would take
    /// the hash maps of a static table for leaks.
    domains: BTreeMap<String, BTreeMap<String, Vec<Rule<T>>>>,
}

impl<T> Table<T> {
    /// A table of `rules`, taken as they are: [`check`](Self::check) finds those that overlap.
    pub fn new(rules: Vec<Rule<T>>) -> Self {
        rules.into_iter().collect()
    }

    /// Adds an operator or overrides one. Earlier rules keep the versions that `rule` does not name.
    pub fn insert(&mut self, rule: Rule<T>)
    where
        T: Clone,
    {
        let rules = self.rules_mut(&rule);
        for earlier in std::mem::take(rules) {
            for outside in [rule.versions.below(), rule.versions.above()] {
                let versions = earlier.versions.intersection(outside);
                if !versions.is_empty() {
                    rules.push(Rule { versions, ..earlier.clone() });
                }
            }
        }
        rules.push(rule);
        rules.sort_by_key(Rule::versions);
    }

    /// What implements `operator` at the version that `imports` gives for `domain`.
    pub fn resolve(
        &self,
        operator: &str,
        domain: &str,
        imports: &Imports,
    ) -> Result<&T, ResolveError> {
        self.find(operator, canonical(domain), imports.version(domain))
    }

    /// What implements `operator` at `version`, for formats that have no imports.
    pub fn resolve_version(
        &self,
        operator: &str,
        domain: &str,
        version: u32,
    ) -> Result<&T, ResolveError> {
        self.find(operator, canonical(domain), Some(version))
    }

    /// Whether `operator` has a rule at any version.
    pub fn contains(&self, operator: &str, domain: &str) -> bool {
        !self.rules(operator, domain).is_empty()
    }

    /// The versions at which `operator` has a rule, ascending, with adjacent ranges joined.
    pub fn supported_versions(&self, operator: &str, domain: &str) -> Vec<Versions> {
        Versions::merge(self.rules(operator, domain).iter().map(Rule::versions))
    }

    /// Every rule, ordered by domain, operator and version.
    pub fn iter(&self) -> impl Iterator<Item = &Rule<T>> {
        self.by_operator().into_iter().flatten()
    }

    /// Each operator once as `(domain, operator, supported versions)`, ordered by domain and name.
    pub fn operators(&self) -> impl Iterator<Item = (&str, &str, Vec<Versions>)> {
        let first_rules = self.by_operator().into_iter().filter_map(<[_]>::first);
        first_rules.map(|rule| {
            (rule.domain(), rule.operator(), self.supported_versions(&rule.operator, &rule.domain))
        })
    }

    pub(crate) fn by_operator(&self) -> Vec<&[Rule<T>]> {
        let mut groups: Vec<_> =
            self.domains.values().flat_map(BTreeMap::values).map(Vec::as_slice).collect();
        groups.sort_by_key(|rules| rules.first().map(|rule| (rule.domain(), rule.operator())));
        groups
    }

    fn find(&self, operator: &str, domain: &str, version: Option<u32>) -> Result<&T, ResolveError> {
        let rules = self.rules(operator, domain);
        if let Some(rule) =
            version.and_then(|version| rules.iter().find(|rule| rule.versions.contains(version)))
        {
            return Ok(&rule.value);
        }
        let supported = self.supported_versions(operator, domain);
        let (operator, domain) = (operator.to_owned(), domain.to_owned());
        Err(match version {
            _ if supported.is_empty() => ResolveError::UnknownOperator { operator, domain },
            None => ResolveError::DomainNotImported { operator, domain, supported },
            Some(version) => {
                ResolveError::UnsupportedVersion { operator, domain, version, supported }
            }
        })
    }

    fn rules(&self, operator: &str, domain: &str) -> &[Rule<T>] {
        let operators = self.domains.get(canonical(domain));
        operators.and_then(|operators| operators.get(operator)).map_or(&[], Vec::as_slice)
    }

    fn rules_mut(&mut self, like: &Rule<T>) -> &mut Vec<Rule<T>> {
        self.domains
            .entry(like.domain.clone())
            .or_default()
            .entry(like.operator.clone())
            .or_default()
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { domains: BTreeMap::new() }
    }
}

impl<T> FromIterator<Rule<T>> for Table<T> {
    fn from_iter<I: IntoIterator<Item = Rule<T>>>(rules: I) -> Self {
        let mut table = Self::default();
        for rule in rules {
            let siblings = table.rules_mut(&rule);
            let position = siblings.partition_point(|sibling| sibling.versions <= rule.versions);
            siblings.insert(position, rule);
        }
        table
    }
}
