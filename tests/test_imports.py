from graphlib import TopologicalSorter

import grimp


def test_no_circle_of_imports_exists_but_for_type_hints():
    """Imports inside functions count too. A `CycleError` names the circle."""
    graph = grimp.build_graph(
        "neuroevo", "neuroevo_plugins", exclude_type_checking_imports=True, cache_dir=None
    )
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("neuroevo.search.loop") < order.index("neuroevo.fit")
