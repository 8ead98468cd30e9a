//! Prints the objects of a selection, a page at a time.

use std::io::{self, Write};

use runner_manifest::Kind;
use runner_server::client::{self, Client, Selection};
use serde_json::Value;

use super::Args;
use crate::error::{Error, Result};
use crate::output::{Format, ObjectWriter, Shape};
use crate::terminal::{Sink, Table};

pub struct Printer<'a> {
    client: &'a Client,
    kind: Kind,
    args: &'a Args,
    out: Sink,
    /// `None` for a table, and for names, which come much faster as its first column.
    objects: Option<ObjectWriter>,
    /// Made when its columns are known.
    table: Option<Table>,
    is_empty: bool,
}

impl<'a> Printer<'a> {
    pub fn new(client: &'a Client, kind: Kind, args: &'a Args, shape: Shape) -> io::Result<Self> {
        let objects = args
            .format
            .filter(|it| matches!(it, Format::Json | Format::Yaml))
            .map(|it| ObjectWriter::new(it, shape));
        Ok(Self { client, kind, args, out: Sink::stdout()?, objects, table: None, is_empty: true })
    }

    /// Goes on with objects of `kind`, which get a table of their own.
    pub fn turn_to(&mut self, kind: Kind) {
        (self.kind, self.table) = (kind, None);
    }

    /// Prints the selection, and gives the version that it is from.
    pub async fn list(&mut self, selection: &Selection) -> Result<String> {
        let mut version = None;
        if self.objects.is_some() {
            let mut pages = self.client.list::<Value>(self.kind, selection);
            while let Some(page) = pages.next().await? {
                page.items.iter().try_for_each(|object| self.object(object))?;
                version.get_or_insert(page.metadata.resource_version);
            }
        } else {
            let mut pages = self.client.table(self.kind, selection);
            while let Some(page) = pages.next().await? {
                self.rows(&page)?;
                version.get_or_insert(page.metadata.resource_version);
            }
        }
        Ok(version.unwrap_or_default())
    }

    /// Prints the selection and then its changes. A reader that falls too far behind gets it anew.
    pub async fn watch(&mut self, selection: &Selection) -> Result<()> {
        loop {
            let version = self.list(selection).await?;
            self.out.flush()?;
            match self.changes(selection, &version).await {
                Err(Error::Client(client::Error::Expired)) => {}
                outcome => return outcome,
            }
        }
    }

    async fn changes(&mut self, selection: &Selection, version: &str) -> Result<()> {
        if self.objects.is_some() {
            let mut watch = self.client.watch::<Value>(self.kind, selection, version).await?;
            while let Some(event) = watch.next().await? {
                self.object(&event.object)?;
                self.out.flush()?;
            }
        } else {
            let mut watch = self.client.watch_table(self.kind, selection, version).await?;
            while let Some(mut event) = watch.next().await? {
                if event.kind == client::WatchKind::Deleted
                    && self.args.format != Some(Format::Name)
                {
                    mark_deleted(&mut event.object);
                }
                self.rows(&event.object)?;
                self.out.flush()?;
            }
        }
        // Only a daemon that stops ends a watch, and listing again would start it anew.
        Err(client::Error::Stopped.into())
    }

    fn object(&mut self, object: &Value) -> io::Result<()> {
        self.objects.as_mut().map_or(Ok(()), |writer| writer.write(&mut self.out, object))
    }

    fn rows(&mut self, page: &client::Table) -> io::Result<()> {
        if page.rows.is_empty() && !self.args.watch {
            return Ok(());
        }
        let follows_rows = !self.is_empty;
        self.is_empty &= page.rows.is_empty();
        if self.args.format == Some(Format::Name) {
            let mut names = page.rows.iter().filter_map(|row| row.cells.first());
            return names
                .try_for_each(|name| writeln!(self.out, "{}/{name}", self.kind.singular()));
        }
        if follows_rows && self.table.is_none() {
            writeln!(self.out)?;
        }
        let has_namespace = self.args.all_namespaces && self.kind.namespaced();
        let is_shown = |column: &client::Column| {
            column.priority == 0 || self.args.format == Some(Format::Wide)
        };
        let table = self.table.get_or_insert_with(|| {
            if self.args.no_headers {
                return Table::headless();
            }
            let names = page
                .columns
                .iter()
                .filter(|it| is_shown(it))
                .map(|column| column.name.to_uppercase());
            Table::new(has_namespace.then(|| "NAMESPACE".to_owned()).into_iter().chain(names))
        });
        let rows = page.rows.iter().map(|row| {
            let namespace = has_namespace.then(|| row.metadata().unwrap_or_default().namespace);
            let cells = page.columns.iter().zip(&row.cells).filter(|(column, _)| is_shown(column));
            namespace.into_iter().chain(cells.map(|(_, cell)| cell.clone()))
        });
        table.write(&mut self.out, rows)
    }

    /// Whether the table has no rows.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.objects.map_or(Ok(()), |writer| writer.finish(&mut self.out))?;
        self.out.finish()
    }
}

/// Says so in the status of each row, or else after its name.
fn mark_deleted(table: &mut client::Table) {
    let status = table.columns.iter().position(|column| column.name == "Status");
    for row in &mut table.rows {
        if let Some(cell) = row.cells.get_mut(status.unwrap_or(0)) {
            *cell = if status.is_some() { "Deleted".into() } else { format!("{cell} (deleted)") };
        }
    }
}
