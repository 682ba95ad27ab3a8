//! From a path or URL to its handler.

use std::fmt;
use std::path::Path;

use crate::location::Location;
use crate::{Error, FileHandler, IoHandler, OpenOptions, Result};

type Route = dyn Fn(&str) -> Option<Box<dyn IoHandler>> + Send + Sync;

/// Picks the handler for a location: a registered route's, or else the file or HTTP handler.
#[derive(Default)]
pub struct Router {
    routes: Vec<Box<Route>>,
    options: OpenOptions,
}

impl Router {
    /// A router whose file and HTTP handlers use `options`.
    pub fn new(options: OpenOptions) -> Self {
        Self { routes: Vec::new(), options }
    }

    /// Adds a route, which is offered every location and returns a handler for those it takes.
    pub fn register(
        &mut self,
        route: impl Fn(&str) -> Option<Box<dyn IoHandler>> + Send + Sync + 'static,
    ) {
        self.routes.push(Box::new(route));
    }

    /// The handler for `location`. It is an error for two registered routes to take it.
    pub fn handler(&self, location: &str) -> Result<Box<dyn IoHandler>> {
        let mut takers: Vec<_> = self.routes.iter().filter_map(|route| route(location)).collect();
        if takers.len() > 1 {
            return Err(Error::SeveralHandlers {
                location: location.to_owned(),
                count: takers.len(),
            });
        }
        takers.pop().map_or_else(|| self.built_in(location), Ok)
    }

    fn built_in(&self, location: &str) -> Result<Box<dyn IoHandler>> {
        Ok(match Location::parse(Path::new(location))? {
            Location::Path(path) => {
                Box::new(FileHandler::new(path).with_options(self.options.clone()))
            }
            #[cfg(feature = "http")]
            Location::Web(url) => {
                Box::new(crate::HttpHandler::new(url).with_options(self.options.clone()))
            }
            #[cfg(feature = "hub")]
            Location::Hub(_) => {
                let advice = "open it as a ModelFile, and load its artifacts from that";
                return Err(Error::NoHandler { location: location.into(), advice });
            }
        })
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Router").field("options", &self.options).finish_non_exhaustive()
    }
}
