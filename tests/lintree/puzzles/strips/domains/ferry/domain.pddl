; Types with subtypes, a constant, equality, and a negative condition on a fact that never changes.
(define (domain ferry)
  (:requirements :strips :typing :equality :negative-preconditions)
  (:types vehicle place - object car truck - vehicle)
  (:constants harbour - place)
  (:predicates (ferry-at ?p - place) (parked ?v - vehicle ?p - place) (aboard ?v - vehicle) (empty) (shallow ?p - place))
  (:action sail
    :parameters (?from ?to - place)
    :precondition (and (ferry-at ?from) (not (= ?from ?to)) (not (shallow ?to)))
    :effect (and (ferry-at ?to) (not (ferry-at ?from))))
  (:action board
    :parameters (?v - vehicle ?p - place)
    :precondition (and (ferry-at ?p) (parked ?v ?p) (empty))
    :effect (and (aboard ?v) (not (parked ?v ?p)) (not (empty))))
  (:action land-car
    :parameters (?c - car ?p - place)
    :precondition (and (ferry-at ?p) (aboard ?c))
    :effect (and (parked ?c ?p) (empty) (not (aboard ?c))))
  (:action land-truck
    :parameters (?t - truck ?p - place)
    :precondition (and (ferry-at ?p) (aboard ?t) (= ?p harbour))
    :effect (and (parked ?t harbour) (empty) (not (aboard ?t)))))
