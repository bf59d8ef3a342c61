//! The name under which a record's page is stored.

use std::borrow::Cow;

use super::Mapping;
use super::fields::{Fields, Value};
use super::role::Role;
use super::url::{host_of, path_of, plain_host, route_of};
use crate::limits;
use crate::text::shortened;

impl Mapping {
    #[inline(always)]
    pub(super) fn page_name<'a>(&self, fields: &'a Fields, page: Value<'a>) -> Cow<'a, str> {
        let mut name = path_of(page.text);
        if self.keeps_host || self.keeps_route || !self.pages.is_empty() {
            name = self.renamed(fields, name);
        }
        shortened(name, limits::PAGE_BYTES)
    }

    fn renamed<'a>(&self, fields: &Fields, mut name: Cow<'a, str>) -> Cow<'a, str> {
        if (self.keeps_host || self.keeps_route) && name.starts_with('/') {
            name = self.with_kept_parts(fields, &name).into();
        }
        if let Some((pattern, to)) = self.pages.iter().find(|(pattern, _)| pattern.is_match(&name)) {
            name = pattern.replace_all(&name, to).into_owned().into();
        }
        name
    }

    /// A vendor sends the bare path too, so these parts are looked for at each of the page's paths.
    fn with_kept_parts(&self, fields: &Fields, path: &str) -> String {
        let spellings = || self.slots(Role::Page).list.iter().filter_map(|&slot| fields.text_at(slot));
        let mut name = String::new();
        if self.keeps_host {
            let stated = || fields.first(&self.request.host).map(|host| plain_host(host.text));
            name += &spellings().find_map(host_of).or_else(stated).unwrap_or_default();
        }
        name += path;
        if self.keeps_route {
            name += &spellings().find_map(route_of).unwrap_or_default();
        }
        name
    }
}
