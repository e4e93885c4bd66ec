use itertools::Itertools;

/// The different words in the path of an address, as JSON.
pub fn words(address: &str) -> anyhow::Result<String> {
    let (address, word) = (url::Url::parse(address)?, regex::Regex::new(r"\w+")?);
    let found = word.find_iter(address.path()).map(|each| each.as_str());
    Ok(serde_json::to_string(&found.unique().collect_vec())?)
}

#[test]
fn each_word_comes_once() {
    assert_eq!(words("file:///one/two-one").unwrap(), r#"["one","two"]"#);
}
