"""The single writer of an experiment. It knows neither Ray nor gRPC."""

from adr.controller.controller import Controller as Controller
