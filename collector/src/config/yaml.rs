//! A YAML document, with the path that its errors name.

use std::path::Path;

pub(super) use actorscope_yaml::{Entry, Node, Value};
use actorscope_yaml::{MAX_BYTES, YamlError};

use super::{ConfigError, error::Origin};
use crate::text::file::{self, TextError};

pub(super) struct Document<'a> {
    path: Option<&'a Path>,
    pub(super) root: Node,
}

impl<'a> Document<'a> {
    pub(super) fn read(path: &'a Path) -> Result<Self, ConfigError> {
        let at = |line| Origin::File { path: Some(path.into()), line };
        let text = file::read(path, MAX_BYTES).map_err(|error| match error {
            TextError::Unreadable(_) => {
                at(None).error(format!("cannot be read: {error}; check the path and its permissions"))
            }
            TextError::TooLarge(_) => at(None).error(error),
            TextError::NotText(line) => at(line).error(error),
        })?;
        Self::parse(&text, Some(path))
    }

    pub(super) fn parse(text: &str, path: Option<&'a Path>) -> Result<Self, ConfigError> {
        Ok(Self { path, root: actorscope_yaml::parse(text).map_err(|error| locate(error, path))? })
    }

    pub(super) fn origin(&self, node: &Node) -> Origin {
        Origin::File { path: self.path.map(Into::into), line: Some(actorscope_yaml::line(node)) }
    }

    /// A map's entries with its merge keys applied. Keys that `canonical` makes equal are one key.
    pub(super) fn entries<'n>(
        &self,
        map: &'n [(Node, Node)],
        canonical: fn(&str) -> String,
    ) -> Result<Vec<Entry<'n>>, ConfigError> {
        actorscope_yaml::entries(map, canonical).map_err(|error| locate(error, self.path))
    }
}

fn locate(YamlError { line, problem }: YamlError, path: Option<&Path>) -> ConfigError {
    Origin::File { path: path.map(Into::into), line }.error(problem)
}
