//! What discovery makes of each kind of node.

#[path = "../support/mod.rs"]
mod support;

#[test]
fn the_pretend_node_follows_its_load() {
    let Some(node) = support::FakeNode::new("/watts\t{power idle=10 busy=30}") else { return };
    let mount = node.mount();
    mount.set_load(0.5);
    assert_eq!(std::fs::read_to_string(mount.root().join("watts")).unwrap(), "20\n");
}
