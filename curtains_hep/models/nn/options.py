"""The options that trained networks share. Importing them loads no torch."""

from typing import Annotated, Any

from pydantic import Field, create_model

from curtains_hep.config import Options

__all__ = [
    "BatchSize",
    "Bins",
    "Blocks",
    "Clip",
    "Compile",
    "Count",
    "Couplings",
    "Epochs",
    "LearningRate",
    "MaxSteps",
    "TrainingOptions",
    "Width",
]

Count = Annotated[int, Field(ge=1, le=64)]
Width = Annotated[int, Field(ge=1, le=4096, description="The nodes of each hidden layer.")]
Epochs = Annotated[int, Field(ge=1, le=100_000, description="The passes over the training events.")]
MaxSteps = Annotated[int, Field(ge=0, description="Shortens the schedule to this many steps; 0 never does.")]
BatchSize = Annotated[int, Field(ge=2, le=16_384, description="The events of one step.")]
LearningRate = Annotated[float, Field(gt=0, le=1, description="Adam's initial rate.")]
Clip = Annotated[float, Field(ge=0, description="The largest norm of a gradient; 0 sets no limit.")]
Couplings = Annotated[int, Field(ge=1, le=64, description="The number of spline couplings.")]
Bins = Annotated[int, Field(ge=2, le=64, description="The bins of each spline.")]
Blocks = Annotated[int, Field(ge=0, le=16, description="The residual blocks of each conditioner.")]
Compile = Annotated[bool, Field(description="On a GPU, compile the built-in flows; it pays if long.")]


class TrainingOptions(Options):
    """The schedule of a network's training."""

    epochs: Epochs = 20
    max_steps: MaxSteps = 0
    batch_size: BatchSize = 256
    learning_rate: LearningRate = 1e-3
    anneal: bool = True
    """Lower the rate to zero along a cosine."""
    clip: Clip = 5.0
    weight_decay: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Adds this multiple of each parameter to its gradient."""
    compile: Compile = False

    @classmethod
    def with_defaults(cls, **defaults: Any) -> Any:
        """A subclass with other defaults. Each field keeps its limits and its description.

        Args:
            **defaults: the new ones.

        Examples:
            >>> class Options(TrainingOptions.with_defaults(epochs=5)):
            ...     hidden: int = 64
            >>> Options().epochs, Options().hidden
            (5, 64)
        """
        fields: dict[str, Any] = {}
        for name, value in defaults.items():
            field = cls.model_fields[name]
            fields[name] = (
                Annotated[field.annotation, *field.metadata, Field(description=field.description)],
                value,
            )
        return create_model(cls.__name__, __base__=cls, __module__=cls.__module__, **fields)
