"""The skew check: is serving faithful, has the traffic moved, and are the ranges still right?"""
