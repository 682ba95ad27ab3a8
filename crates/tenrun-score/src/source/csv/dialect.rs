//! What the start of a CSV file says about the rest: its separator, title and header.

use tenrun_graph::{Result, ensure, invalid};

use super::row::line_size;
use super::sample::{Sample, SampleRow};
use crate::cell::is_number;
use crate::names::shorten;
use crate::source::request::Request;

/// A tie goes to the later one, since commas also occur in numbers.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];
const MOST_TITLES_OF_ONE_COLUMN: usize = 5;

pub struct Dialect {
    pub separator: Option<u8>,
    /// The header's names, or else the columns' numbers from 1.
    pub columns: Vec<String>,
    /// The start of the first row, if it is neither the header nor data.
    pub title: Option<String>,
    /// The bytes before the data.
    pub size: usize,
}

impl Dialect {
    pub fn recognize(text: &[u8], request: &Request) -> Result<Self> {
        ensure!(!text.starts_with(b"PK\x03\x04"), "this is a workbook or zip file; save it as CSV");
        ensure!(
            !text[..line_size(text)].contains(&0),
            "this is not text, or is UTF-16 without a byte-order mark; if so, give `encoding`"
        );
        let sample = match request.separator()? {
            Some(separator) => Sample::new(text, Some(separator), request),
            None => best_split(text, request),
        };
        let (titles, has_header) = find_header(&sample, request.options.header)?;
        let rows = &sample.rows;
        let columns = match has_header {
            true => rows[titles].cells.clone(),
            false => (1..=sample.used_width()).map(|number| number.to_string()).collect(),
        };
        let last = (titles + usize::from(has_header)).checked_sub(1);
        let title = (titles > 0).then(|| String::from_utf8_lossy(&text[..rows[0].end]));
        let title = title.map(|title| shorten(title.trim())).filter(|it| !it.starts_with("sep="));
        let size = last.map_or(0, |last| rows[last].end);
        Ok(Self { separator: sample.separator, columns, title, size })
    }
}

/// The separator that gives the wanted names, or else the most rows of one width, or else none.
fn best_split(text: &[u8], request: &Request) -> Sample {
    let splits_table = |sample: &Sample| {
        let whole_lines = sample.rows.iter().take_while(|row| row.width == 1).count();
        let is_regular = 5 * sample.agreement() >= 4 * (sample.rows.len() - whole_lines);
        match sample.named {
            Some((header, _)) => sample.rows[header].width > 1,
            None if whole_lines == 0 => sample.width > 1,
            // Lines without the separator are a title, or show that it is only punctuation.
            None => sample.width > 1 && is_regular && !request.takes_one_text,
        }
    };
    let samples = SEPARATORS.iter().map(|&separator| Sample::new(text, Some(separator), request));
    let merit = |sample: &Sample| (sample.named.map(|(_, count)| count), sample.agreement());
    let best = samples.filter(splits_table).max_by_key(merit);
    best.unwrap_or_else(|| Sample::new(text, None, request))
}

/// How many rows are titles, and whether a header follows them.
fn find_header(sample: &Sample, stated: Option<bool>) -> Result<(usize, bool)> {
    let (rows, used_width) = (&sample.rows[..], sample.used_width());
    let starts_with_word = |row: &SampleRow| row.numbers().next() == Some(false);
    let is_prose = |row: &SampleRow| row.is_spaced && rows.last().is_some_and(|it| !it.is_spaced);
    let is_title = |row: &&SampleRow| {
        // Without a header, a row that is filled up with separators may be an id and no values.
        let may_be_data = row.width == sample.width && stated == Some(false);
        let is_alone = row.cells.len() == 1 && used_width > 1 && !may_be_data;
        starts_with_word(row) && (is_alone || is_prose(row) && row.width != sample.width)
    };
    let may_be_title = |row: &&SampleRow| {
        let is_odd = row.width != sample.width || row.cells.len() < used_width;
        starts_with_word(row) && (is_odd || is_prose(row))
    };
    let titles = rows.iter().take_while(is_title).count();
    let most_titles = rows.iter().take_while(may_be_title).count();
    if stated == Some(false) || rows.is_empty() {
        return Ok((titles, false));
    }
    if let Some((header, _)) = sample.named {
        // In a single column, a value may happen to be the input's name.
        let is_wordy = |row: &SampleRow| row.cells.iter().all(|it| it.contains([' ', '=']));
        let is_near = header <= MOST_TITLES_OF_ONE_COLUMN && rows[..header].iter().all(is_wordy);
        if header <= most_titles
            || (rows[header].cells.len() > 1 || is_near) && !rows[header].has_numbers()
        {
            return Ok((header, true));
        }
        ensure!(
            stated.is_some() || rows[header].has_numbers(),
            "{:?} could be a header below a title; remove what is above it, or give `header` for \
             the first row",
            shorten(&rows[header].cells[0])
        );
    }
    let is_header = |&at: &usize| match &rows[at..] {
        [] => false,
        [row, ..] if stated.is_some() && rows[at - 1].width != sample.width => !row.has_numbers(),
        [row, below @ ..] => !below.is_empty() && looks_like_header(row, below) == Some(true),
    };
    if let Some(header) = (titles + 1..=most_titles).rev().find(is_header) {
        return Ok((header, true));
    }
    let Some((first, below)) = rows[titles..].split_first() else { return Ok((titles, false)) };
    let unclear = || invalid!("the first row could be a header or data; give `header`");
    Ok((titles, stated.or_else(|| looks_like_header(first, below)).ok_or_else(unclear)?))
}

/// `None` if it cannot be told.
fn looks_like_header(first: &SampleRow, below: &[SampleRow]) -> Option<bool> {
    let cells = || first.cells.iter().filter(|cell| !cell.is_empty());
    // pandas numbers the columns that have no names.
    let counts_up = cells().enumerate().all(|(at, cell)| *cell == at.to_string());
    if first.numbers().all(|is_number| is_number) {
        (!counts_up || cells().count() <= 1).then_some(false)
    } else {
        // `None` and `NA` are also words in a column of text.
        let mut lower = below.iter().flat_map(|row| &row.cells);
        let has_numbers_below = below.is_empty() || lower.any(|cell| is_number(cell.as_bytes()));
        (has_numbers_below && !first.has_numbers()).then_some(true)
    }
}
