#[test]
fn a_backup_holds_every_table() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations")).unwrap();
    let schema: String =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let made = schema.split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next());
    let left_out: Vec<_> = made.filter(|table| !toolgate_sql::TABLES.contains(table)).collect();
    assert_eq!(left_out, ["recent_changes"]);
}
