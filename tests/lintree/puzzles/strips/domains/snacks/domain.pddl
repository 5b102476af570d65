; Actions that cannot be undone, so there are dead ends.
(define (domain snacks)
  (:requirements :strips :typing)
  (:types guest food)
  (:predicates (left ?f - food) (likes ?g - guest ?f - food) (fed ?g - guest))
  (:action eat
    :parameters (?g - guest ?f - food)
    :precondition (and (left ?f) (likes ?g ?f))
    :effect (and (fed ?g) (not (left ?f)))))
