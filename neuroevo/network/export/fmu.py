"""A model as an FMI 2.0 co-simulation unit: the C export, an interface to it, and a binary."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import uuid
import warnings
import zipfile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from neuroevo.common.text import distinct, printable
from neuroevo.network.description import Description
from neuroevo.network.equilibria import rest_points
from neuroevo.network.export.c_source import c_source
from neuroevo.network.export.code import identifier, render

_PLATFORMS = {"linux": ("linux", "so"), "darwin": ("darwin", "dylib"), "win32": ("win", "dll")}


def fmu(description: Description, name: str, precision: str) -> bytes:
    """The archive. Where no binary can be built, it holds the sources alone and warns."""
    model, name, starts = description.model, identifier(name), _starts(description)
    guid = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, model.fingerprint() + precision)}}}"
    interface = render(
        "fmu",
        description,
        name,
        real="float" if precision == "float32" else "double",
        starts=starts * (1 + model.dynamic),
        period=float(model.sample_time or 1),
        guid=guid,
        feeds_through=any(lag == 0 for _, lag in model.reads),
    )
    sources = {f"{name}.c": interface, f"{name}_model.h": c_source(description, name, precision)}
    files = {f"sources/{file}": text.encode() for file, text in sources.items()}
    files["modelDescription.xml"] = _model_description(description, name, guid, starts)
    files |= _binary(name, sources)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file, data in files.items():
            entry = zipfile.ZipInfo(file)  # with no date, so that a model always gives one file
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _starts(description: Description) -> list[float]:
    """Each input at zero or, if it was never near zero, at its mean; the outputs at rest there."""
    model, scaling = description.model, description.model.scaling
    margin = 0.05 * (scaling.highest - scaling.lowest)
    signals = np.where((scaling.lowest <= margin) & (-margin <= scaling.highest), 0, scaling.centre)
    for category in model.categories:
        signals[category.first : category.first + len(category.labels)] = 0
        signals[category.first] = 1
    inputs, outputs = np.split(signals, [len(model.input_names)])
    if model.dynamic:
        (rest,) = rest_points(model.update, np.append(inputs, outputs * np.nan)[None])
        outputs = rest.outputs if rest and rest.plausible else outputs
    given = [1 if labels else float(inputs[at]) for _, labels, at in description.columns]
    return [*given, *outputs.tolist()]


def _model_description(
    description: Description, name: str, guid: str, starts: list[float]
) -> bytes:
    model, columns = description.model, description.columns
    names = [printable(each) for each in (*(c.name for c in columns), *model.output_names)]
    names = distinct(names + [f"{each}_start" for each in names if model.dynamic])
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=name,
        guid=guid,
        generationTool="neuroevo",
    )
    abilities = (
        "canHandleVariableCommunicationStepSize",
        "canGetAndSetFMUstate",
        "canNotUseMemoryManagementFunctions",
    )
    unit = SubElement(root, "CoSimulation", dict.fromkeys(abilities, "true"), modelIdentifier=name)
    SubElement(SubElement(unit, "SourceFiles"), "File", name=f"{name}.c")
    categories = {at: column.labels for at, column in enumerate(columns) if column.labels}
    if categories:
        types = SubElement(root, "TypeDefinitions")
        for at, labels in categories.items():
            items = SubElement(SubElement(types, "SimpleType", name=f"labels{at}"), "Enumeration")
            for value, label in enumerate(distinct([printable(each) for each in labels]), 1):
                SubElement(items, "Item", name=label, value=str(value))
    if model.dynamic:
        SubElement(root, "DefaultExperiment", stepSize=repr(float(model.sample_time or 1)))
    variables = SubElement(root, "ModelVariables")
    for reference, own in enumerate(names):
        at = reference % len(starts)
        role, start = {"causality": "input"}, {"start": repr(starts[at])}
        if reference >= len(starts):
            role = {"causality": "parameter", "variability": "fixed"}
            role["description"] = f"Where {names[at]} has long stood when the simulation starts"
        elif at >= len(columns):
            role, start = {"causality": "output"}, {}
        elif at in categories:
            role["variability"] = "discrete"
        variable = SubElement(
            variables, "ScalarVariable", role, name=own, valueReference=str(reference)
        )
        if at in categories:
            SubElement(variable, "Enumeration", start, declaredType=f"labels{at}")
        else:
            SubElement(variable, "Real", start)
    # An importer sees no algebraic loop through inputs that act only from the next sample on.
    now = {signal for signal, lag in model.reads if not lag}
    direct = [
        str(index)
        for index, (_, labels, first) in enumerate(columns, 1)
        if now & set(range(first, first + max(1, len(labels))))
    ]
    structure = SubElement(root, "ModelStructure")
    for part, more in (("Outputs", {"dependencies": " ".join(direct)}), ("InitialUnknowns", {})):
        unknowns = SubElement(structure, part)
        for index in range(len(columns), len(starts)):
            SubElement(unknowns, "Unknown", more, index=str(index + 1))
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _binary(name: str, sources: dict[str, str]) -> dict[str, bytes]:
    """For this platform, by the compiler that `CC` names or else a usual one."""
    compiler = (
        shlex.split(os.environ.get("CC", ""))
        or [each for each in ("cc", "gcc", "clang") if shutil.which(each)][:1]
    )
    failure = "no C compiler was found"
    if compiler and sys.platform in _PLATFORMS:
        platform, suffix = _PLATFORMS[sys.platform]
        file, options = f"{name}.{suffix}", ["-shared", "-fPIC", "-O1", "-fvisibility=hidden"]
        with tempfile.TemporaryDirectory() as folder:
            for source, text in sources.items():
                Path(folder, source).write_text(text, encoding="utf-8")
            command = [*compiler, "-std=c99", *options, f"{name}.c", "-o", file, "-lm"]
            try:
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
                bits = 8 * struct.calcsize("P")
                return {f"binaries/{platform}{bits}/{file}": Path(folder, file).read_bytes()}
            except (OSError, subprocess.CalledProcessError):
                failure = f"the compiler {compiler[0]} failed"
    warnings.warn(
        f"The FMU holds only its sources, as {failure}. Let your simulator compile them, or set CC "
        "to a compiler that takes gcc's options and export again.",
        stacklevel=6,
    )
    return {}
