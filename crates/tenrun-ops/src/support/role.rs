/// Part of `impl Operator` that states its [`Role`](tenrun_graph::Role).
macro_rules! has_role {
    ($role:ident) => {
        fn role(&self) -> tenrun_graph::Role {
            tenrun_graph::Role::$role
        }
    };
}
pub(crate) use has_role;
